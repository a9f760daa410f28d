package config

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/tool"
)

// ServerPattern is an entry of allowedMcpServers or deniedMcpServers. One of its fields is set.
type ServerPattern struct {
	Name    string   `json:"serverName"`
	Command []string `json:"serverCommand"`
	// URL may hold * for any text.
	URL string `json:"serverUrl"`
}

func checkServerPatterns(patterns []ServerPattern) error {
	if slices.ContainsFunc(patterns, func(p ServerPattern) bool { return p.Name+p.URL == "" && len(p.Command) == 0 }) {
		return errors.New(`each entry of allowedMcpServers and deniedMcpServers needs "serverName", "serverCommand" or "serverUrl"`)
	}
	return nil
}

func (p ServerPattern) matches(s Source) bool {
	switch {
	case len(p.Command) > 0:
		return slices.Equal(p.Command, append([]string{s.Command}, s.Args...))
	case p.URL != "":
		return s.URL != "" && matchURL(p.URL, s.URL)
	}
	return p.Name == s.Name
}

// matchURL keeps a * in the host from reaching into the path. A pattern without a path covers every path.
func matchURL(pattern, address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	scheme, rest, hasScheme := strings.Cut(pattern, "://")
	if !hasScheme {
		scheme, rest = "*", pattern
	}
	host, path, hasPath := strings.Cut(rest, "/")
	host = strings.ToLower(host)
	return matchStars(strings.ToLower(scheme), u.Scheme) &&
		(matchStars(host, strings.ToLower(u.Host)) || matchStars(host, strings.ToLower(u.Hostname()))) &&
		(!hasPath || matchStars("/"+path, u.RequestURI()))
}

func matchStars(pattern, text string) bool {
	matched, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", text) // all else is quoted
	return matched
}

// DisableServers turns off the MCP servers that the settings disable, deny or do not allow.
func (s Settings) DisableServers(sources []Source) {
	off := slices.Clone(s.DisabledMCPServers)
	for _, source := range sources {
		// An entry with a problem is off already, and keeps its reason.
		if source.Kind() == tool.MCP && !source.Disabled && !s.admits(source) {
			off = append(off, source.Name)
		}
	}
	disable(sources, off)
}

func (s Settings) admits(server Source) bool {
	matches := func(p ServerPattern) bool { return p.matches(server) }
	if slices.ContainsFunc(s.DeniedMCPServers, matches) {
		return false
	}
	// Anyone can choose a name, so it is enough only where the list has no commands, or no URLs.
	exact := slices.DeleteFunc(slices.Clone(s.AllowedMCPServers), func(p ServerPattern) bool {
		return server.Transport == MCPStdio && len(p.Command) == 0 || server.Transport != MCPStdio && p.URL == ""
	})
	if len(exact) > 0 {
		return slices.ContainsFunc(exact, matches)
	}
	return s.AllowedMCPServers == nil || slices.ContainsFunc(s.AllowedMCPServers, matches)
}
