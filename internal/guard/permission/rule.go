package permission

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/toolyard/toolyard/internal/tool"
)

// MaxRuleBytes is the length of the longest rule.
const MaxRuleBytes = 16 << 10

// A family says what the text in a rule's parentheses is about.
type family int

const (
	otherTools family = iota
	readers
	editors
	shells
	fetchers
	// sandboxes are the rules that approvals leave for the sandbox, which no tool is named after.
	sandboxes
	delegates
)

var families = map[string]family{
	"Read": readers, "Grep": readers, "Glob": readers, "LS": readers, "NotebookRead": readers,
	"Edit": editors, "Write": editors, "MultiEdit": editors, "NotebookEdit": editors,
	"Bash": shells, powerShell: shells, "WebFetch": fetchers, "Sandbox": sandboxes, "Agent": delegates, "Skill": delegates,
}

var (
	// pastedSpaces come along from web pages, and would keep a rule from ever matching.
	pastedSpaces = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u200b", "")

	toolName  = regexp.MustCompile(`^[\pL\pN_*][\pL\pN_*.:/@-]*$`)
	parameter = regexp.MustCompile(`(?s)^([A-Za-z_][\w-]*)\s*:\s*(.+)$`)
)

// Rule is one parsed rule, such as Bash(git *). Whether it allows or denies
// depends on the list that holds it.
type Rule struct {
	text     string
	tool     string
	glob     wildcard // set when tool stands for several names
	upstream string   // KIND__SOURCE, when tool stands for all of an upstream's tools
	family   family
	whole    bool // every call of the tool

	path   *pathPattern
	phrase *phrase
	host   string
	grant  string // what a Sandbox rule opens
	param  string
	value  wildcard
}

// ParseRule parses Tool or Tool(specifier).
func ParseRule(text string) (*Rule, error) {
	r := &Rule{text: strings.TrimSpace(text)}
	if len(text) > MaxRuleBytes {
		return nil, fmt.Errorf("rule %.40q...: longer than the limit of %d bytes", text, MaxRuleBytes)
	}
	if err := r.parse(); err != nil {
		return nil, fmt.Errorf("rule %q: %w", text, err)
	}
	return r, nil
}

func (r *Rule) String() string { return r.text }

func (r *Rule) parse() error {
	name, specifier, open := strings.Cut(r.text, "(")
	specifier, closed := strings.CutSuffix(specifier, ")")
	name, specifier = strings.TrimSpace(name), strings.TrimSpace(specifier)
	switch {
	case open && !closed:
		return errors.New("it must end with a closing parenthesis")
	case !toolName.MatchString(name):
		return errors.New("expected one tool's name, as in Read or Bash(git *)")
	case name == "Task":
		name = "Agent"
	}
	r.tool, r.family = name, families[name]
	for known := range families {
		if specifier != "" && name != known && strings.EqualFold(name, known) {
			return fmt.Errorf("names are case-sensitive; write %s", known)
		}
	}
	if kind, rest, ok := tool.CutKind(name); ok {
		if source := strings.TrimSuffix(rest, "__*"); !strings.Contains(source, "__") && !strings.Contains(source, "*") {
			r.upstream = tool.Origin{Kind: kind, Source: source}.Namespace()
			name = r.upstream + "__*"
		}
	}
	if strings.Contains(name, "*") {
		r.glob = parseWildcard(name)
	}
	if r.whole = specifier == "" || specifier == "*"; r.whole {
		return nil
	}
	return r.parseSpecifier(specifier)
}

func (r *Rule) parseSpecifier(specifier string) (err error) {
	if r.family == sandboxes {
		r.grant = specifier
		return nil
	}
	if host, ok := strings.CutPrefix(specifier, "domain:"); ok && r.family == fetchers {
		if r.host = normalHost(strings.TrimSpace(host)); r.host == "" || strings.ContainsAny(strings.TrimSpace(host), "/ ") {
			return errors.New("expected a host alone, as in WebFetch(domain:example.com)")
		}
		return nil
	}
	// Bash(timeout:*) is about the command, not the parameter of that name.
	if m := parameter.FindStringSubmatch(specifier); m != nil && (r.family != shells || m[2] != "*") && !strings.HasPrefix(m[2], "//") {
		r.param, r.value = m[1], parseWildcard(m[2])
	}
	switch r.family {
	case readers, editors:
		r.path, err = parsePathPattern(specifier)
	case shells, delegates:
		if r.tool == powerShell {
			specifier = strings.ToLower(specifier)
		}
		r.phrase = new(parsePhrase(pastedSpaces.Replace(specifier)))
	case fetchers:
		if r.param == "" {
			err = errors.New("expected a host, as in WebFetch(domain:example.com)")
		}
	default:
		if r.param == "" {
			err = fmt.Errorf("expected %s alone, or %[1]s(parameter:value)", r.tool)
		}
	}
	return err
}

func (r *Rule) isUnanchored() bool {
	if r.glob == nil {
		return false
	}
	_, rest, ok := tool.CutKind(r.glob[0])
	return !ok || !strings.Contains(rest, "__")
}

// checkAllow refuses the forms that are safe only for holding calls back.
func (r *Rule) checkAllow() error {
	if r.isUnanchored() {
		return fmt.Errorf("rule %q: a * in an allowed name must follow a server's name, as in mcp__github__*", r.text)
	}
	if !r.whole && r.path == nil && r.phrase == nil && r.host == "" && r.grant == "" {
		return fmt.Errorf("rule %q: only deny and ask rules can test a parameter", r.text)
	}
	return nil
}

// names reports whether the rule names the tool. Where that is in doubt, a
// strict rule (deny or ask) does and another does not.
func (r *Rule) names(spec *tool.Spec, strict bool) bool {
	if r.glob == nil {
		return spec.HasName(r.tool) || spec.Origin.IsUpstream() && r.namesUpstream(spec.Origin)
	}
	if r.upstream != "" && spec.Origin.IsUpstream() {
		namespace := spec.Origin.Namespace()
		if namespace == r.upstream {
			return true
		}
		if rest, ok := strings.CutPrefix(namespace, r.upstream); ok && !strict && strings.HasPrefix(rest, "_") {
			return false // the tools of server a__b also start with mcp__a__
		}
	}
	return r.glob.match(spec.Name) || slices.ContainsFunc(spec.Aliases, r.glob.match)
}

// namesUpstream matches an upstream's tool by its own name, which Spec.Name may have shortened.
func (r *Rule) namesUpstream(origin tool.Origin) bool {
	rest, ok := r.tool, true
	for _, piece := range [...]string{string(origin.Kind), "__", origin.Source, "__"} {
		if rest, ok = strings.CutPrefix(rest, piece); !ok {
			return false
		}
	}
	return rest == origin.Name
}

// leadsFamily is true of Read and Edit, whose rules cover the tools like them.
func (r *Rule) leadsFamily() bool { return r.tool == "Read" || r.tool == "Edit" }

func (r *Rule) covers(spec *tool.Spec, strict bool) bool {
	return r.names(spec, strict) || r.leadsFamily() && families[spec.Name] == r.family
}

// matchesCall judges all that is neither a path nor a command.
func (r *Rule) matchesCall(req *Request, strict bool) bool {
	if !r.covers(req.Spec, strict) {
		return false
	}
	switch access := &req.Access; {
	case r.whole:
		return true
	case r.host != "":
		return access.Host != "" && matchHost(r.host, normalHost(access.Host))
	case r.family == delegates && access.Subject != "":
		name, _, _ := strings.Cut(access.Subject, " ")
		if r.phrase.match(access.Subject) || strict && r.phrase.matchWidely(name) {
			return true
		}
	}
	return strict && r.param != "" && r.matchesParameter(req.Input)
}

func (r *Rule) matchesParameter(input json.RawMessage) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) != nil {
		return false
	}
	for key, raw := range fields {
		// Tools decode with encoding/json, which ignores the case of keys.
		if strings.EqualFold(key, r.param) {
			text := string(raw)
			_ = json.Unmarshal(raw, &text) // anything but a string is compared as written
			if r.value.match(text) {
				return true
			}
		}
	}
	return false
}

// Matches reports whether the rule is about the call, reading it as widely as a
// deny rule would. A command that cannot be told for sure matches.
func (r *Rule) Matches(req Request) bool {
	rules := []*Rule{r}
	j := newJudge(&Policy{deny: rules}, &req)
	if !r.covers(req.Spec, true) {
		return false
	}
	return j.firstMatch(rules) != "" || j.mightMatch(rules) != ""
}

func normalHost(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	labels := strings.Split(strings.Trim(host, "[]"), ".")
	for i, label := range labels {
		if ascii, err := idna.Lookup.ToASCII(label); err == nil {
			labels[i] = cmp.Or(ascii, label)
		}
	}
	return strings.TrimRight(strings.ToLower(strings.Join(labels, ".")), ".")
}
