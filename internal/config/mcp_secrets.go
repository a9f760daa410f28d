package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var secretName = regexp.MustCompile(`(?i)key|token|secret|passw|pwd|auth|credential`)

const shortestKey = 8

// looksSecret is true of any value that is long enough to be a key, and is not a path.
func looksSecret(value string) bool { return len(value) >= shortestKey && !filepath.IsAbs(value) }

// secrets lists what may be a credential in an endpoint, longest first.
func (x *expander) secrets(e Endpoint) []string {
	found := append(x.used, e.OAuth.ClientSecret)
	named := func(name, value string) {
		if secretName.MatchString(name) || looksSecret(value) {
			found = append(found, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	inURL := func(text string) {
		if u, err := url.Parse(text); err == nil && u.Host != "" {
			password, _ := u.User.Password()
			found = append(found, password, u.RawQuery)
			for name, values := range u.Query() {
				named(name, values[0])
			}
		}
	}
	inURL(e.URL)
	inURL(e.Description)
	for name, value := range e.Headers {
		named(name, value)
	}
	for _, value := range e.Security {
		found = append(found, value, url.QueryEscape(value))
	}
	for name, value := range e.Env {
		named(name, value)
		inURL(value)
	}
	for i, arg := range e.Args {
		inURL(arg)
		if name, value, ok := strings.Cut(strings.Replace(arg, ": ", "=", 1), "="); ok && secretName.MatchString(name) {
			named(name, value)
		} else if i > 0 && strings.HasPrefix(e.Args[i-1], "-") && secretName.MatchString(e.Args[i-1]) {
			found = append(found, arg)
		}
	}
	// A host is no secret, even from a variable, and an error must say what cannot be reached.
	host := ""
	if e.Transport == GRPC {
		host = e.URL
	} else if u, err := url.Parse(e.URL); err == nil {
		host = u.Host
	}
	const shortest = 5
	found = slices.DeleteFunc(found, func(s string) bool { return len(s) < shortest || s == "false" || s == host })
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(found)
}

// Credentials lists the values that requests carry to prove who sends them. Unlike
// [Source.Secrets] it takes none by its looks alone, so they can be removed from any result.
func (e Endpoint) Credentials() (found []string) {
	for _, value := range e.Security {
		found = append(found, value)
	}
	for name, value := range e.Headers {
		if secretName.MatchString(name) || strings.EqualFold(name, "Cookie") {
			found = append(found, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	if u, err := url.Parse(e.URL); err == nil {
		if password, set := u.User.Password(); set {
			found = append(found, u.User.Username()+":"+password)
		}
		for name, values := range u.Query() {
			if secretName.MatchString(name) {
				found = append(found, values...)
			}
		}
	}
	return slices.DeleteFunc(found, func(value string) bool { return len(value) < shortestKey })
}
