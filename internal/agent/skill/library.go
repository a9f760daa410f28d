package skill

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolyard/toolyard/internal/catalog/prefetch"
	"github.com/toolyard/toolyard/internal/catalog/search"
	"github.com/toolyard/toolyard/internal/config/frontmatter"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/session"
)

const (
	// ToolName is the tool that loads a skill, which rules name.
	ToolName         = "Skill"
	cachedWorkspaces = 1024
	// maxListBytes is how much of the system prompt lists skills. The rest are found by search.
	maxListBytes     = 4000
	listedAboutChars = 200
	// A command is the older form of a skill: one Markdown file, named by its path.
	commandsFolder = "commands"
	commandFiles   = "{,*/,*/*/}*.md"
)

// Library holds the operator's skills and those of each workspace, reloaded as they change.
type Library struct {
	operator   *frontmatter.Folders[*shelf]
	workspaces *lru.Cache[string, *workspace]
	hooks      *hook.Runner
	log        *slog.Logger
}

// shelf is a set of skills, numbered as the documents of its index.
type shelf struct {
	skills []*Skill
	index  *search.Index
	// base and own are what a workspace's shelf was put together from.
	base, own *shelf
}

type workspace struct {
	folders  *frontmatter.Folders[*shelf]
	combined atomic.Pointer[shelf]
}

// NewLibrary loads the skills in the operator's folders.
func NewLibrary(dirs []string, engine *search.Engine, hooks *hook.Runner, log *slog.Logger) (*Library, error) {
	workspaces, err := lru.New[string, *workspace](cachedWorkspaces)
	if err != nil {
		return nil, err
	}
	var sources []frontmatter.Source
	for _, dir := range dirs {
		sources = append(sources, frontmatter.Source{Dir: dir, Pattern: "{,*/,{,.claude/,.agents/}skills/{*,*/*}/}{SKILL,skill}.md", Entries: "{,.claude/,.agents/}skills/*"})
	}
	for _, dir := range dirs {
		sources = append(sources, commandsOf(dir))
	}
	operator := frontmatter.Watch(log, func(files []frontmatter.File) *shelf {
		skills := fromFiles(files, true, hooks)
		return &shelf{skills: skills, index: engine.NamedIndex("skills", documents(skills))}
	}, sources...)
	l := &Library{operator: operator, workspaces: workspaces, hooks: hooks, log: log}
	hooks.AddSource(l.findHooks)
	return l, nil
}

// commandsOf finds the command files in a folder of them, a plugin or a project.
func commandsOf(dir string) frontmatter.Source {
	folder := "{,.claude/}commands/"
	if filepath.Base(dir) == commandsFolder {
		folder = ""
	} else if isSkillFolder(dir) || isSkillFolder(filepath.Join(dir, commandsFolder)) {
		folder = ".claude/commands/" // what a skill keeps in its folder is only for it to read
	}
	return frontmatter.Source{Dir: dir, Pattern: folder + commandFiles, Entries: folder + "*"}
}

func isSkillFolder(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "SKILL.md"))
	return err == nil
}

func (l *Library) findHooks(set string) *hook.Set {
	if name, ok := strings.CutPrefix(set, hookSetPrefix); ok {
		if k := l.operator.Current().named(name); k != nil {
			return k.hooks
		}
	}
	return nil
}

func documents(skills []*Skill) []search.Document {
	docs := make([]search.Document, len(skills))
	for i, s := range skills {
		docs[i] = search.Document{Name: s.Name, Description: s.Description}
	}
	return docs
}

// Problems says what is skipped of the operator's skills, and of a workspace's.
func (l *Library) Problems(dir string) []string {
	return append(l.operator.Problems(), l.workspace(dir).folders.Problems()...)
}

func (l *Library) workspace(dir string) *workspace {
	w, ok := l.workspaces.Get(dir)
	if !ok {
		build := func(files []frontmatter.File) *shelf { return &shelf{skills: fromFiles(files, false, l.hooks)} }
		source := frontmatter.Source{Dir: dir, Pattern: "{.claude,.agents}/skills/{*,*/*}/{SKILL,skill}.md", Entries: "{.claude,.agents}/skills/*", Confined: true}
		commands := frontmatter.Source{Dir: dir, Pattern: ".claude/commands/" + commandFiles, Entries: ".claude/commands/*", Confined: true}
		w = &workspace{folders: frontmatter.Watch(l.log, build, source, commands)}
		l.workspaces.Add(dir, w)
	}
	return w
}

// shelf returns the operator's skills, then the workspace's that have other names.
func (l *Library) shelf(dir string, fresh bool) *shelf {
	w := l.workspace(dir)
	base, own := l.operator.Current(), w.folders.Current()
	if fresh {
		base, own = l.operator.Fresh(), w.folders.Fresh()
	}
	if len(own.skills) == 0 {
		return base
	}
	if combined := w.combined.Load(); combined != nil && combined.base == base && combined.own == own {
		return combined
	}
	extra := slices.DeleteFunc(slices.Clone(own.skills), func(s *Skill) bool { return base.named(s.Name) != nil })
	combined := &shelf{skills: slices.Concat(base.skills, extra), index: base.index.Extend(documents(extra)), base: base, own: own}
	w.combined.Store(combined)
	return combined
}

func (s *shelf) named(name string) *Skill {
	if i := slices.IndexFunc(s.skills, func(k *Skill) bool { return k.Name == name }); i >= 0 {
		return s.skills[i]
	}
	return nil
}

func usable(s *session.Session, k *Skill) bool {
	return k.forModel && s.Grant.SkillOverrides[k.Name] != "user-invocable-only" && permitted(s, k)
}

func permitted(s *session.Session, k *Skill) bool {
	return s.Grant.SkillOverrides[k.Name] != "off" && !s.Denies(ToolName, k.Name) && (k.Trusted || s.Reader(k.Path) != nil)
}

// Find returns the session's skill of that name as it is on disk now, or nil.
func (l *Library) Find(ctx context.Context, s *session.Session, name string) *Skill {
	k := l.shelf(s.Settings.Workspace, true).named(name)
	if k != nil && (usable(s, k) || ctx.Value(personKey{}) != nil && permitted(s, k)) {
		return k
	}
	return nil
}

type personKey struct{}

// ChosenByPerson lets [Library.Find] give a skill that is kept from the model.
func ChosenByPerson(ctx context.Context) context.Context {
	return context.WithValue(ctx, personKey{}, true)
}

// ForPeople returns the session's skills that a person may choose.
func (l *Library) ForPeople(s *session.Session) []*Skill {
	return slices.DeleteFunc(slices.Clone(l.shelf(s.Settings.Workspace, true).skills), func(k *Skill) bool { return !k.forPeople || !permitted(s, k) })
}

// Search ranks the session's skills.
func (l *Library) Search(ctx context.Context, s *session.Session, query string, limit int) []prefetch.Skill {
	shelf := l.shelf(s.Settings.Workspace, true)
	return shelf.found(shelf.index.Search(ctx, shelf.query(s, query, limit)))
}

// Suggest is a [prefetch.SkillSuggester].
func (l *Library) Suggest(ctx context.Context, s *session.Session, text string, limit int) ([]prefetch.Skill, int) {
	shelf := l.shelf(s.Settings.Workspace, false)
	if len(shelf.skills) == 0 {
		return nil, 0
	}
	return shelf.found(shelf.index.Suggest(ctx, shelf.query(s, text, limit))), len(shelf.skills)
}

func (s *shelf) query(sess *session.Session, text string, limit int) search.Query {
	return search.Query{Text: text, Limit: limit, Allow: func(doc int) bool { return usable(sess, s.skills[doc]) }}
}

func (s *shelf) found(hits []search.Hit) (found []prefetch.Skill) {
	for _, hit := range hits {
		k := s.skills[hit.Doc]
		found = append(found, prefetch.Skill{Name: k.Name, Description: k.about(maxDescriptionChars), Score: hit.Score})
	}
	return found
}

func (s *Skill) about(chars int) string {
	if s.ArgumentHint == "" {
		return excerpt.Line(s.Description, chars)
	}
	return fmt.Sprintf("%s (args: %s)", excerpt.Line(s.Description, chars), excerpt.Line(s.ArgumentHint, chars))
}

// Section lists the session's skills for its system prompt.
func (l *Library) Section(s *session.Session) string {
	var list strings.Builder
	for _, k := range l.shelf(s.Settings.Workspace, true).skills {
		if list.Len() > maxListBytes {
			list.WriteString("\nThere are more, which DiscoverSkills finds.")
			break
		}
		if !usable(s, k) {
			continue
		}
		if list.WriteString("\n- " + k.Name); s.Grant.SkillOverrides[k.Name] != "name-only" {
			list.WriteString(": " + k.about(listedAboutChars))
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return "# Skills\nWhen one of these fits the task, load it with Skill before you start." + list.String()
}
