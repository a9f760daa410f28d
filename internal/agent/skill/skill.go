// Package skill reads SKILL.md folders, finds the skills that suit a request,
// and fills in their text.
//
// The operator's folders are trusted. A workspace's own skills are only text,
// since the agent can write them: what they would grant is ignored.
package skill

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/config/frontmatter"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
)

const (
	maxNameChars        = 64
	maxDescriptionChars = 2048
	hookSetPrefix       = "skill/"
)

// Skill is one SKILL.md, or one file of a commands folder.
type Skill struct {
	Name, Description, ArgumentHint string
	// Path is the file, and Body its Markdown.
	Path, Body string
	// Arguments names the positional arguments.
	Arguments []string
	// Allowed and Disallowed are permission rules that hold while the skill is in use.
	Allowed, Disallowed []string
	// Fork runs the body as the prompt of a sub-agent, of type Agent, on Model.
	Fork         bool
	Agent, Model string
	// Trusted skills come from the operator's folders.
	Trusted bool
	// forModel and forPeople say who may choose it.
	forModel, forPeople bool
	hooks               *hook.Set
}

// Dir is the skill's folder.
func (s *Skill) Dir() string { return filepath.Dir(s.Path) }

// HookSets names the skill's hooks, if it has any, for a session that they are to bind.
func (s *Skill) HookSets() []string {
	if s.hooks.Empty() {
		return nil
	}
	return []string{HookSet(s.Name)}
}

// HookSet is the name under which a session keeps the hooks of a skill.
func HookSet(skill string) string { return hookSetPrefix + skill }

// fromFiles makes the skills. Of two with one name, the first wins.
func fromFiles(files []frontmatter.File, trusted bool, hooks *hook.Runner) (skills []*Skill) {
	seen := map[string]*Skill{}
	for _, file := range files {
		s := fromFile(file, trusted, hooks)
		if s == nil {
			continue
		}
		// Installers put one skill in several folders.
		if first := seen[s.Name]; first == nil {
			skills, seen[s.Name] = append(skills, s), s
		} else if first.Body != s.Body {
			file.Warnf("it is skipped, because %s has the name %s too", first.Path, s.Name)
		}
	}
	return skills
}

// nameOf names a skill after its folder, and a command after its path: git/push.md is git:push.
func nameOf(file frontmatter.File) string {
	if strings.EqualFold(filepath.Base(file.Path), "SKILL.md") {
		return cmp.Or(file.Text("name"), filepath.Base(filepath.Dir(file.Path)))
	}
	path, folder := filepath.ToSlash(file.Path), "/"+commandsFolder+"/"
	return strings.ReplaceAll(strings.TrimSuffix(path[strings.LastIndex(path, folder)+len(folder):], ".md"), "/", ":")
}

func fromFile(file frontmatter.File, trusted bool, hooks *hook.Runner) *Skill {
	firstParagraph, _, _ := strings.Cut(file.Body, "\n\n")
	description := cmp.Or(file.Text("description"), strings.TrimLeft(firstParagraph, "# ")) + " " + file.Text("when_to_use")
	name := nameOf(file)
	if name == "README" {
		return nil
	}
	s := &Skill{
		Name: strings.ReplaceAll(excerpt.Line(name, maxNameChars), " ", "-"), Description: excerpt.Line(description, maxDescriptionChars),
		ArgumentHint: excerpt.Line(file.Text("argument-hint"), maxDescriptionChars), Path: file.Path, Body: file.Body, Trusted: trusted,
		Arguments: file.List("arguments"), Allowed: file.List("allowed-tools"), Disallowed: file.List("disallowed-tools"),
		Fork: file.Text("context") == "fork", Agent: file.Text("agent"), Model: file.Text("model"),
		forModel: !file.IsTrue("disable-model-invocation") && !file.IsTrue("hide-from-slash-command-tool"), forPeople: !file.IsFalse("user-invocable"),
	}
	for _, rule := range s.Disallowed {
		if _, err := permission.ParseRule(rule); err != nil {
			file.Warnf("it is skipped, because one of its disallowed-tools cannot be read: %v", err)
			return nil
		}
	}
	if !trusted && len(s.Allowed) > 0 {
		file.Warnf("allowed-tools counts only in a folder named by --skills")
		s.Allowed = nil
	}
	file.WarnOfLimits("allowed-tools", "disallowed-tools")
	folders := strings.NewReplacer("${CLAUDE_SKILL_DIR}", s.Dir(), "${"+config.PluginRootVariable+"}", config.PluginRoot(s.Path))
	for i, rule := range s.Allowed {
		s.Allowed[i] = folders.Replace(rule)
	}
	s.Allowed = slices.DeleteFunc(s.Allowed, func(rule string) bool {
		_, err := permission.ParseRule(rule)
		if err != nil {
			file.Warnf("one of its allowed-tools is ignored: %v", err)
		}
		return err != nil
	})
	var err error
	if s.hooks, err = hooks.FromFile(file, trusted, "CLAUDE_SKILL_DIR="+s.Dir()); err != nil {
		file.Warnf("it is skipped, because its hooks cannot be read: %v", err)
		return nil
	}
	return s
}
