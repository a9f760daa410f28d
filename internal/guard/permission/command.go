package permission

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/guard/permission/shell"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	powerShell = "PowerShell"
	// maxDirs is how many working directories are followed through a line's cd commands.
	maxDirs = 16
	// maxTouched is how many paths of one command line are looked at.
	maxTouched = 4096
)

// commandLine is a parsed command, with its paths found on the disk.
type commandLine struct {
	shell.Script
	text  string
	parts []commandPart
	// redirected are the files of redirections, and touched all known paths.
	redirected, touched []target
	// wipes says how the line would remove a whole working directory or more, if it would.
	wipes string
}

type commandPart struct {
	shell.Command
	effect shell.Effect
	paths  []target
	// traced says that paths is all that the command touches, and that no
	// guarded path lies in a folder that it walks.
	traced bool
}

func (p commandPart) isAllowedBy(r *Rule) bool {
	return (r.phrase.exact() || !p.NeedsExactRule()) && slices.ContainsFunc(p.Forms(), r.phrase.match)
}

func (j *judge) readCommand() *commandLine {
	line := &commandLine{text: strings.TrimSpace(j.req.Access.Command)}
	if j.req.Spec.Name == powerShell {
		line.text = strings.ToLower(line.text)
		line.Script = shell.ParsePowerShell(line.text)
	} else {
		line.Script = shell.Parse(j.req.Access.Command)
	}

	// A cd may fail or sit in a subshell, so every folder so far stays possible.
	dirs, lost := []string{j.req.Session.Dir}, false
	if dirs[0] == "" {
		dirs[0] = j.workspace
	}
	moved, likely := false, slices.Clone(dirs)
	for _, c := range line.Commands {
		part := commandPart{Command: c, traced: !lost}
		for _, dir := range dirs {
			use := shell.UseOf(c, dir)
			part.effect = use.Effect
			// After a mv or cp, a path may lead through a link that is not there yet.
			part.traced = part.traced && use.Complete && (!moved || len(use.Paths) == 0)
			part.traced = part.traced && (c.Name() != "git" || !j.inBareRepository(dir))
			for _, p := range use.Paths {
				t, ok := j.locate(line, dir, p.Name, p.Write)
				part.traced = part.traced && ok && (!p.Walk || !isDir(t.resolved) || !j.guardedBelow(t))
				if ok {
					part.paths = append(part.paths, t)
				}
			}
		}
		for _, dir := range likely {
			line.wipes = cmp.Or(line.wipes, j.wipeBy(c, dir))
		}
		switch c.Name() {
		case "cd", "pushd", "popd":
			likely = likelyAfter(c, likely, line.text)
			for _, t := range part.paths {
				logical, _ := resolve(t.given, j.workspace) // cd takes .. before it follows links
				dirs = append(dirs, t.given, t.resolved)
				part.traced = part.traced && logical == t.resolved
			}
			slices.Sort(dirs)
			dirs = slices.Compact(dirs)
			lost = lost || !part.traced || c.Repeats || len(dirs) > maxDirs
			part.traced, dirs = !lost, dirs[:min(len(dirs), maxDirs)]
		case "mv", "cp":
			moved = true
			part.traced = part.traced && !c.Repeats
		}
		line.parts = append(line.parts, part)
	}
	for _, r := range line.Redirects {
		j.readRedirect(line, r, dirs, lost || moved)
	}
	line.distrustStaleFindings(moved)
	return line
}

// distrustStaleFindings deals with a line that changes the files which its other
// parts were judged by. The order is no help, since parts may run side by side.
func (l *commandLine) distrustStaleFindings(moves bool) {
	changers := 0
	for _, part := range l.parts {
		if part.effect == shell.Edits {
			changers++
		}
	}
	writes := slices.ContainsFunc(l.Redirects, func(r shell.Redirect) bool { return r.Write })
	for i := range l.parts {
		part := &l.parts[i]
		others := writes || changers > 1 || changers == 1 && part.effect != shell.Edits
		// A new file can join a glob as an option, or become git's configuration.
		fragile := part.Name() == "git" || slices.ContainsFunc(part.Words, func(w shell.Word) bool { return w.Glob })
		if others && fragile || moves && part.effect == shell.Reads && part.Name() != "cd" && len(part.paths) > 0 {
			part.traced = false
		}
	}
}

// likelyAfter returns where a line goes on after a cd. Asking about `cd build && rm -rf *`
// would be a nuisance, so the folders from before are dropped where only && can follow.
func likelyAfter(cd shell.Command, dirs []string, line string) (next []string) {
	if len(cd.Words) != 2 || !cd.Words[1].Plain() {
		return dirs
	}
	for _, dir := range dirs {
		next = append(next, tool.Session{Dir: dir}.Abs(cd.Words[1].Text))
	}
	if strings.ContainsAny(line, ";|(\n") {
		next = append(next, dirs...)
	}
	return next[:min(len(next), maxDirs)]
}

// wipeBy says how a command would remove a working directory, the home folder or one above those, or "".
func (j *judge) wipeBy(c shell.Command, dir string) string {
	home, _ := os.UserHomeDir()
	for _, folder := range shell.Wiped(c, dir, home) {
		if !filepath.IsAbs(folder) {
			folder = dir + separator + folder
		}
		resolved, err := resolve(folder, j.workspace)
		if err == nil && slices.ContainsFunc(append(j.workingDirs(), home), func(kept string) bool { return within(resolved, kept) }) {
			return quote(c.Source()) + " could remove all that " + resolved + " holds"
		}
	}
	return ""
}

func (j *judge) readRedirect(line *commandLine, r shell.Redirect, dirs []string, unsure bool) {
	for _, dir := range dirs {
		names, ok := r.File.Expand(dir)
		for _, name := range names {
			t, found := j.locate(line, dir, name, r.Write)
			if ok = ok && found; found {
				line.redirected = append(line.redirected, t)
			}
		}
		if !ok || unsure {
			line.Opaque = "a redirection to a file that is known only when it runs"
		}
	}
}

// locate resolves a command's path, and notes it for the deny and ask rules.
func (j *judge) locate(line *commandLine, dir, name string, write bool) (target, bool) {
	if len(line.touched) >= maxTouched {
		line.Unread = "the command names too many files to check"
		return target{}, false
	}
	if !filepath.IsAbs(name) {
		name = dir + separator + name // Join would drop link/.. before the link is followed
	}
	t, err := j.target(name, write)
	if err == nil {
		line.touched = append(line.touched, t)
	}
	return t, err == nil
}

// inBareRepository reports whether git would take its configuration, which can
// name programs, from ordinary files that a call could have written.
func (j *judge) inBareRepository(dir string) bool {
	for ; j.workingDirOf(dir) != "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err == nil {
			return true
		}
	}
	return false
}

func (l *commandLine) readOnly() bool {
	return l.Unread == "" && l.Opaque == "" &&
		!slices.ContainsFunc(l.Redirects, func(r shell.Redirect) bool { return r.Write }) &&
		!slices.ContainsFunc(l.parts, func(p commandPart) bool { return p.effect != shell.Reads && !p.Inner })
}

// heldBackBy returns the part of the line that a deny or ask rule matches.
func (l *commandLine) heldBackBy(r *Rule) string {
	for _, part := range l.parts {
		if slices.ContainsFunc(part.Spellings, r.phrase.matchWidely) {
			return part.Spellings[0]
		}
	}
	// A rule such as Bash(curl * | sh) is about the line as a whole.
	if (l.Unread != "" || strings.ContainsAny(r.text, "|;&<>")) && r.phrase.match(l.text) {
		return l.text
	}
	return ""
}

// doubtAbout says why the line might match a rule once it runs.
func (l *commandLine) doubtAbout(r *Rule) string {
	if l.Unread != "" {
		return l.Unread
	}
	for _, part := range l.parts {
		if known, open := part.KnownStart(); open && (known == "" || len(known) < len(r.phrase.full[0]) && strings.HasPrefix(r.phrase.full[0], known)) {
			return quote(part.Source()) + " is known only when it runs"
		}
	}
	return ""
}

func (j *judge) weighCommand(t *tally) {
	line, name := j.line, j.req.Spec.Name
	var rules []*Rule
	for _, r := range j.allow {
		if !j.isCommandRule(r) {
			continue
		}
		if rules = append(rules, r); r.phrase.exact() && r.phrase.match(line.text) {
			t.met("the allow rule " + r.text + " matches")
			return
		}
	}
	if line.Unread != "" {
		t.lack(line.Unread+", so it", "", false)
		return
	}
	for _, part := range line.parts {
		if part.Inner {
			continue
		}
		i := slices.IndexFunc(rules, part.isAllowedBy)
		inside := !slices.ContainsFunc(part.paths, func(p target) bool { return j.workingDirOf(p.resolved) == "" })
		simpleEdit := part.effect == shell.Edits && part.traced && inside
		switch {
		case i >= 0:
			t.met("the allow rule " + rules[i].text + " matches")
		case part.effect == shell.Reads && part.traced:
			t.met("read-only commands need no approval")
			for _, path := range part.paths {
				j.weighPath(t, path)
			}
		case simpleEdit && j.mode == tool.ModeAcceptEdits:
			t.met("the acceptEdits mode allows edits in the working directories")
		default:
			t.lack(quote(part.Source()), commandRule(name, part.Command), simpleEdit)
		}
	}
	for _, path := range line.redirected {
		j.weighPath(t, path)
	}
	if line.Opaque != "" {
		t.lack("a command with "+line.Opaque, "", false)
	}
}
