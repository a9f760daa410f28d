package permission

import (
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/guard/permission/shell"
)

// exceededLimit finds a tool limit that gives only a part of the tool, as Bash(git *)
// does, and that the call goes beyond. It returns the parts that are given, or "".
func (j *judge) exceededLimit() string {
	for _, list := range j.only {
		parts := slices.DeleteFunc(slices.Clone(list), func(r *Rule) bool { return !r.names(j.req.Spec, false) })
		if slices.ContainsFunc(parts, func(r *Rule) bool { return r.matchesCall(j.req, true) }) || j.staysWithin(parts) {
			continue
		}
		var texts []string
		for _, r := range parts {
			texts = append(texts, r.text)
		}
		return strings.Join(texts, ", ")
	}
	return ""
}

// staysWithin reports whether the rules cover every command of the call, or every path.
func (j *judge) staysWithin(rules []*Rule) bool {
	if j.line == nil {
		return len(j.listed) > 0 && !slices.ContainsFunc(j.listed, func(t target) bool {
			return !slices.ContainsFunc(rules, func(r *Rule) bool { return r.path != nil && j.grants(r, t) })
		})
	}
	rules = slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool { return !j.isCommandRule(r) })
	if slices.ContainsFunc(rules, func(r *Rule) bool { return r.phrase.exact() && r.phrase.match(j.line.text) }) {
		return true
	}
	if j.line.Unread != "" || j.line.Opaque != "" || len(j.line.Redirects) > 0 {
		return false
	}
	return !slices.ContainsFunc(j.line.parts, func(part commandPart) bool {
		// A cd, or a filter such as head, reaches nothing by itself.
		opens := slices.ContainsFunc(part.paths, func(t target) bool { return exists(t.resolved) })
		idle := part.effect == shell.Reads && part.traced && part.Name() != "git" && (!opens || part.Name() == "cd")
		return !part.Inner && !idle && !slices.ContainsFunc(rules, part.isAllowedBy)
	})
}
