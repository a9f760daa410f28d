// Package frontmatter reads Markdown files that start with YAML, such as skills
// and agent definitions, and keeps up with folders of them.
//
// Real files are often not valid YAML ("description: Use when: deploying"), so
// each key is read on its own, and one that does not parse is taken as text.
package frontmatter

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/content/excerpt"
)

// Document is a file's fields and what follows them.
type Document struct {
	Body   string
	fields map[string]field
}

type field struct {
	// source is the value as it was written, and text as it is read.
	source, text string
	// key is as it was written.
	key string
	// items is set when the value is a YAML list.
	items []string
}

// banner matches the comments that generators put above the frontmatter.
var banner = regexp.MustCompile(`^(?:<!--(?:[^-]|-[^-]|--+[^->])*--+>\s*)+(---)[ \t]*\n[\w-]+:`)

// Parse reads a file in any encoding that [config.CleanText] does. One without frontmatter is all body.
func Parse(raw []byte) (Document, error) {
	clean, err := config.CleanText(raw)
	if err != nil {
		return Document{}, err
	}
	text := strings.TrimLeft(string(clean), " \t\n")
	if at := banner.FindStringSubmatchIndex(text); at != nil {
		text = text[at[2]:]
	}
	lines := strings.Split(text, "\n")
	isFence := func(line string) bool { return strings.TrimRight(excerpt.Uncoloured(line), " \t") == "---" }
	doc := Document{fields: map[string]field{}}
	if isFence(lines[0]) {
		end := slices.IndexFunc(lines[1:], isFence)
		if end < 0 {
			return Document{}, errors.New("the frontmatter has no closing --- line")
		}
		if err := doc.readFields(strings.Split(excerpt.Uncoloured(strings.Join(lines[1:end+1], "\n")), "\n")); err != nil {
			return Document{}, err
		}
		lines = lines[end+2:]
	}
	doc.Body = strings.TrimSpace(strings.Join(lines, "\n"))
	return doc, nil
}

func (d *Document) readFields(lines []string) error {
	for start := 0; start < len(lines); {
		line := strings.TrimSpace(lines[start])
		if line == "" || line[0] == '#' {
			start++
			continue
		}
		key, rest, ok := strings.Cut(line, ":")
		if !ok {
			return fmt.Errorf("line %d: expected \"key: value\"", start+2)
		}
		end := start + 1
		written := strings.Trim(key, `"' `)
		key = normalKey(written)
		for end < len(lines) {
			if n := exampleLines(lines[end-1:]); n > 1 && key == "description" {
				end += n - 1
			} else if continues(lines[end], indentOf(lines[start])) || key == "description" && dialogue.MatchString(lines[end]) {
				end++
			} else {
				break
			}
		}
		if _, twice := d.fields[key]; twice {
			return fmt.Errorf("line %d: %s is set twice", start+2, key)
		}
		source := strings.Join(append([]string{rest}, lines[start+1:end]...), "\n")
		value := readValue(source, isProse(key))
		value.source, value.key = source, written
		d.fields[key] = value
		start = end
	}
	return nil
}

// dialogue matches the lines of a description's examples that would pass for keys.
var dialogue = regexp.MustCompile(`^\s*((?i:user|assistant|human|commentary|examples?)|Context|<[^:]*):`)

// exampleLines counts the lines of an <example> that the first one opens. It is at most 1 if there is none, or it is never closed.
func exampleLines(lines []string) int {
	if strings.LastIndex(lines[0], "<example") <= strings.LastIndex(lines[0], "</example") {
		return 0
	}
	return slices.IndexFunc(lines[1:], func(line string) bool { return strings.Contains(line, "</example") }) + 2
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// continues reports whether a line belongs to the value of a key with this indent.
func continues(line string, indent int) bool {
	text := strings.TrimSpace(line)
	key, _, hasColon := strings.Cut(text, ":")
	return indentOf(line) > indent || !hasColon || strings.ContainsAny(strings.TrimSpace(key), " \t#")
}

func isProse(key string) bool {
	return slices.Contains([]string{"description", "whentouse", "argumenthint"}, key)
}

// commentLine is at the margin, where it cannot be part of a block of text.
var commentLine = regexp.MustCompile(`\n#.*`)

func readValue(source string, prose bool) field {
	var parsed map[string]yaml.Node
	plain := field{text: strings.Join(strings.Fields(commentLine.ReplaceAllString(source, "")), " ")}
	if yaml.Unmarshal([]byte("v: "+strings.ReplaceAll(source, "\n\t", "\n  ")+"\n"), &parsed) != nil || len(parsed) != 1 {
		return plain
	}
	value := parsed["v"]
	switch value.Kind {
	case yaml.ScalarNode:
		// To YAML, the end of "Be #1 again" or "Bash(echo #1)" is a comment.
		before, comment, has := strings.Cut(plain.text, " #")
		inParentheses := strings.Count(before, "(") > strings.Count(before, ")")
		if has && value.Style == 0 && (inParentheses || prose && !strings.HasPrefix(comment, " ")) {
			return plain
		} else if value.Tag == "!!null" {
			return field{}
		}
		return field{text: strings.TrimSpace(value.Value)}
	case yaml.SequenceNode:
		plain.items = []string{}
		for _, item := range value.Content {
			if item.Kind != yaml.ScalarNode {
				return field{text: plain.text}
			}
			plain.items = append(plain.items, item.Value)
		}
	}
	return plain
}

// normalKey makes when_to_use, when-to-use and whenToUse one key.
func normalKey(key string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(key))
}

// Text returns a field, or "".
func (d Document) Text(key string) string { return d.fields[normalKey(key)].text }

// Has reports whether the key is there.
func (d Document) Has(key string) bool {
	_, ok := d.fields[normalKey(key)]
	return ok
}

// IsFalse reports whether a field says no.
func (d Document) IsFalse(key string) bool {
	return slices.Contains([]string{"false", "no", "n", "off", "0"}, strings.ToLower(d.Text(key)))
}

// IsTrue reports whether a field says anything else.
func (d Document) IsTrue(key string) bool { return d.Text(key) != "" && !d.IsFalse(key) }

// Servers reads mcpServers: a list or a map, of servers' names or their definitions. A name alone has no entry.
func (d Document) Servers() (config.Entries, error) {
	var parsed struct{ V yaml.Node }
	err := yaml.Unmarshal([]byte("v: "+d.fields["mcpservers"].source+"\n"), &parsed)
	if err != nil {
		return nil, fmt.Errorf("mcpServers: %w", err)
	}
	entries, items := config.Entries{}, []*yaml.Node{&parsed.V}
	if parsed.V.Kind == yaml.SequenceNode {
		items = parsed.V.Content
	}
	for _, item := range items {
		for name := range strings.FieldsFuncSeq(item.Value, func(r rune) bool { return r == ',' || r == ' ' }) {
			entries[name] = nil
		}
		for i := 0; item.Kind == yaml.MappingNode && i < len(item.Content) && err == nil; i += 2 {
			entries[item.Content[i].Value], err = config.YAMLToJSON(item.Content[i+1])
		}
	}
	return entries, err
}

// List returns a YAML list, or text split at the spaces and commas outside parentheses.
func (d Document) List(key string) []string {
	f := d.fields[normalKey(key)]
	if f.items != nil {
		return f.items
	}
	depth := 0
	var items []string
	for item := range strings.FieldsFuncSeq(strings.Trim(f.text, "[]"), func(r rune) bool {
		switch r {
		case '(':
			depth++
		case ')':
			depth = max(depth-1, 0)
		}
		return depth == 0 && (r == ',' || unicode.IsSpace(r))
	}) {
		if item != "-" {
			items = append(items, item)
		}
	}
	return items
}

// Hooks returns the hooks field, which must be valid YAML, and warnings of what it holds that is not supported.
func (d Document) Hooks() (hooks config.Hooks, warnings []string, err error) {
	f, ok := d.fields["hooks"]
	if !ok {
		return nil, nil, nil
	}
	var parsed map[string]any
	if err := yaml.Unmarshal([]byte("hooks: "+f.source+"\n"), &parsed); err != nil {
		return nil, nil, fmt.Errorf("hooks: %w", err)
	}
	text, err := json.Marshal(parsed["hooks"])
	if err != nil || len(parsed) != 1 {
		return nil, nil, errors.New("hooks: expected the names of events, indented, each with a list")
	}
	return config.ParseHooks(text)
}
