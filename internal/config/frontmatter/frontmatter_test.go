package frontmatter_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/toolyard/toolyard/internal/config/frontmatter"
)

func TestFieldsKeepTheirWholeText(t *testing.T) {
	for source, want := range map[string]string{
		"description: Use when: deploying":             "Use when: deploying",
		"description: >\r\n  one\r\n  two\r\nname: x":  "one two",
		"description: |\n  one\n\n  two: 2":            "one\n\ntwo: 2",
		"description: [env] [tag]":                     "[env] [tag]",
		"\x1b[32mdescription: In colour\x1b[0m":        "In colour",
		"description: [env]":                           "[env]",
		"Description: \"a: b\" # why\n# note\nname: x": "a: b",
		"description: Fix bug #12 first":               "Fix bug #12 first",
		"description: Fix #12\n#model: opus\nname: x":  "Fix #12",
		"description: Use when: x\n#model: opus":       "Use when: x",
		"description: null":                            "",
		"description: one\ntwo, that is: three":        "one two, that is: three",
		"  description: *bold* claim\n  name: x":       "*bold* claim",
	} {
		doc, err := frontmatter.Parse([]byte("\ufeff\n--- \n" + source + "\n---\n\nBody\n---\nmore\n"))
		if err != nil || doc.Text("description") != want || doc.Body != "Body\n---\nmore" {
			t.Errorf("%q gave %q and body %q (%v), want %q", source, doc.Text("description"), doc.Body, err, want)
		}
	}
}

func TestLists(t *testing.T) {
	for _, source := range []string{
		"Read Bash(git add *)", "Read, Bash(git add *)", "[Read, Bash(git add *)]", "\n- Read\n- Bash(git add *)", "\n\t- Read\n\t- \"Bash(git add *)\"",
		"Read,\u00a0Bash(git add *)", "Read,\tBash(git add *)", "Read, Bash(git add *) #not Write", "Read, Bash(git add *)\n#allowed_tools: Write",
	} {
		doc, err := frontmatter.Parse([]byte("---\nallowed_tools: " + source + "\n---"))
		if got := fmt.Sprintf("%q", doc.List("allowed-tools")); err != nil || got != `["Read" "Bash(git add *)"]` {
			t.Errorf("%q gave %s (%v)", source, got, err)
		}
	}
}

func TestACommentIsNoPartOfAValue(t *testing.T) {
	doc, err := frontmatter.Parse([]byte("---\nmodel: sonnet #fast\ncontext: fork\n#context: inline\ntools: Bash(echo #1)\n---"))
	if got := doc.Text("model") + "|" + doc.Text("context") + "|" + doc.Text("tools"); err != nil || got != "sonnet|fork|Bash(echo #1)" {
		t.Errorf("it gave %q (%v)", got, err)
	}
}

func TestBrokenFilesNameTheCause(t *testing.T) {
	for source, want := range map[string]string{"---\na: 1": "no closing", "---\na: 1\na: 2\n---": "line 3: a is set twice", "---\nwords\n---": "line 2"} {
		if _, err := frontmatter.Parse([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("---\nname: &a [*a]\ntools:\n- a(b\n---\nx"))
	f.Add([]byte("---\nhooks:\n  PreToolUse:\n  - hooks: [{type: command, command: x}]\n---"))
	f.Add([]byte("---\nname: !!binary /w==\n---"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		doc, _ := frontmatter.Parse(raw)
		if hooks, _, err := doc.Hooks(); err == nil && len(hooks) > 0 && !doc.Has("hooks") {
			t.Errorf("hooks came from nowhere: %v", hooks)
		}
		if text := doc.Text("name") + doc.Body + strings.Join(doc.List("tools"), ""); !utf8.ValidString(text) {
			t.Errorf("%q is not UTF-8", text)
		}
	})
}

// What a YAML library writes must be read as it was meant.
func FuzzWrittenAsYAML(f *testing.F) {
	f.Add("Use when: it's #1\n\n---\nso", "Bash(git *)")
	f.Fuzz(func(t *testing.T, description, item string) {
		if !utf8.ValidString(description) || !utf8.ValidString(item) {
			return
		}
		type fields struct {
			Description string
			Tools       []string
		}
		var back fields
		text, err := yaml.Marshal(fields{description, []string{item}})
		if err != nil || yaml.Unmarshal(text, &back) != nil || back.Description != description || back.Tools[0] != item {
			return
		}
		doc, err := frontmatter.Parse([]byte("---\n" + string(text) + "---\nBody"))
		if err != nil || doc.Text("description") != strings.TrimSpace(description) || doc.Body != "Body" ||
			strings.TrimSpace(strings.Join(doc.List("tools"), "|")) != strings.TrimSpace(item) {
			t.Errorf("%q was read as %q and %q (%v)", text, doc.Text("description"), doc.List("tools"), err)
		}
	})
}
