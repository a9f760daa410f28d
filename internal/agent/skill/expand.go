package skill

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/content/fence"
)

const (
	// MaxCommands is how many inline commands a skill may run.
	MaxCommands = 32
	// MaxExpandedBytes is the length of the longest filled-in text.
	MaxExpandedBytes = 380_000
)

// Use is one use of a skill.
type Use struct {
	Args, ProjectDir, SessionID string
	// Run runs an inline command and returns its output.
	Run func(command string) (string, error)
}

// Expand fills in the skill's text. Only commands that the file itself holds
// are run: an argument is always data, in a command too.
func (s *Skill) Expand(use Use) (string, error) {
	words, err := shellquote.Split(use.Args)
	if err != nil {
		words = strings.Fields(use.Args) // an apostrophe in plain prose
	}
	e := &expansion{Use: use, skill: s, words: words,
		placeholders: regexp.MustCompile(`\\?\$(?:ARGUMENTS\[\d+\]|\d+|\{\w+\}|[A-Za-z_]\w*)`)}
	commands := findCommands(s.Body)
	if len(commands) > MaxCommands {
		return "", fmt.Errorf("it has %d inline commands, and the limit is %d", len(commands), MaxCommands)
	}
	var text strings.Builder
	done := 0
	for _, at := range commands {
		text.WriteString(e.fill(s.Body[done:at[0]], false))
		command := e.fill(s.Body[at[2]:at[3]], true)
		if e.unquotable != "" {
			return "", fmt.Errorf("where %s stands in its command, only a plain word is safe; give one without spaces or punctuation", e.unquotable)
		}
		if e.size > MaxExpandedBytes {
			break
		}
		output, err := use.Run(command)
		if err != nil {
			return "", err
		}
		text.WriteString(strings.TrimRight(output, "\n"))
		done = at[1]
	}
	text.WriteString(e.fill(s.Body[done:], false))
	if !e.usedArgs && use.Args != "" {
		text.WriteString("\n\nARGUMENTS: " + use.Args)
	}
	if max(e.size, text.Len()) > MaxExpandedBytes {
		return "", fmt.Errorf("with its arguments it is longer than %d bytes", MaxExpandedBytes)
	}
	return text.String(), nil
}

// findCommands returns where each !`command` and each ```! block starts and
// ends, followed by where its command does. One that is only shown, as code, is not among them.
func findCommands(body string) (found [][]int) {
	forms := regexp.MustCompile("(?ms)^[ \t]*(```![ \t]*\n(.*?)\n[ \t]*```)|(?:^|\\s)(!`([^`\n]+)`)")
	shown := regexp.MustCompile("(^|[^`])`` .*? ``")
	body = shown.ReplaceAllStringFunc(fence.Blank(body, "!"), func(span string) string { return strings.ReplaceAll(span, "!", " ") })
	for _, at := range forms.FindAllStringSubmatchIndex(body, -1) {
		if at[2] >= 0 {
			found = append(found, at[2:6])
		} else {
			found = append(found, at[6:10])
		}
	}
	return found
}

type expansion struct {
	Use
	skill        *Skill
	words        []string
	placeholders *regexp.Regexp
	usedArgs     bool
	// size is how much has been filled in.
	size int
	// unquotable is a placeholder whose value could not be kept as data.
	unquotable string
}

func (e *expansion) fill(source string, isCommand bool) string {
	var text strings.Builder
	done := 0
	var command parsedCommand
	if isCommand {
		command = parseCommand(e.placeholders.ReplaceAllStringFunc(source, func(p string) string { return strings.Repeat("x", len(p)) }))
	}
	for _, at := range e.placeholders.FindAllStringIndex(source, -1) {
		placeholder := source[at[0]:at[1]]
		name, escaped := strings.CutPrefix(placeholder, `\`)
		used := e.usedArgs
		value, known := e.value(strings.Trim(name, "${}"))
		switch {
		case !known || e.size > MaxExpandedBytes:
			continue
		case escaped:
			value, e.usedArgs = name, used
		case isCommand:
			words := []string{value}
			if name == "$ARGUMENTS" {
				words = e.words
			}
			var safe bool
			if value, safe = command.quote(at[0], value, words); !safe {
				e.unquotable = name
			}
		}
		text.WriteString(source[done:at[0]] + value)
		done, e.size = at[1], e.size+len(value)
	}
	return text.String() + source[done:]
}

func (e *expansion) value(name string) (string, bool) {
	switch name {
	case "CLAUDE_SKILL_DIR":
		return e.skill.Dir(), true
	case config.PluginRootVariable:
		return config.PluginRoot(e.skill.Path), true
	case "CLAUDE_PROJECT_DIR":
		return e.ProjectDir, true
	case "CLAUDE_SESSION_ID":
		return e.SessionID, true
	case "ARGUMENTS":
		e.usedArgs = true
		return e.Args, true
	}
	position, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "ARGUMENTS["), "]"))
	if err != nil {
		if position = slices.Index(e.skill.Arguments, name); position < 0 {
			return "", false
		}
	}
	if position >= len(e.words) {
		// "$5" with no sixth argument is more likely a price.
		return "", err != nil || strings.HasPrefix(name, "ARGUMENTS")
	}
	e.usedArgs = true
	return e.words[position], true
}
