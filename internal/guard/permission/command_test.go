package permission

import (
	"os"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/guard/permission/shell"
	"github.com/toolyard/toolyard/internal/testkit"
	"github.com/toolyard/toolyard/internal/tool"
)

func (w world) lines(lines ...string) (requests []Request) {
	for _, line := range lines {
		requests = append(requests, w.bash(line))
	}
	return requests
}

func TestEveryPartOfALineIsJudged(t *testing.T) {
	w := newWorld(t)
	p := policy(config.Permissions{Allow: list{"Bash(ls:*)", "Bash(pwd)"}, Deny: list{"Bash(touch:*)", "Bash(git\u00a0push *)", "Bash(curl * | sh)"}})
	expect(t, p, tool.Allow, w.lines("pwd && ls", "ls -l / 2>&1 >/dev/null", "timeout -s KILL 5 nice -n 3 ls", "CI=1 ls", "ls $(pwd)",
		"ls # touch f", "ls 'a; touch f'", "cat <<'E'\n$(touch f)\nE", "for f in a b; do ls $f; done", "echo $((1+2))")...)
	expect(t, p, tool.Ask, w.lines("ls; mkdir d", "lsof", "ls > f", "PATH=. ls", "PATH=.; ls", "./ls", `"ls -l"`, "ls 'unclosed",
		"ls() { :; }", "x='a[$(id)]'; ls $((x))", "ls ${x@P}", "sudo ls", "sh -c ls", "ls\rx", "command -v touch", "for PATH in .; do ls; done")...)
	denied := list{
		"ls && touch f", "ls $(touch f)", "timeout 5 touch f", "ls `touch f`", "ls <(touch f)", "ls | touch f", "ls & touch f", "ls\ntouch f",
		"(touch f)", "{ touch f; }", "if true; then touch f; fi", "X=1 touch f", "x=$(touch f)", "export x=$(touch f)", `t\ouch f`, `"tou"'ch' f`,
		"/usr/bin/touch f", "env -i X=1 touch f", "sudo -u me touch f", "sudo env timeout 1 touch f", "echo f | xargs touch", "xargs -n1 touch", "time touch f",
		`bash -lc "ls; touch f"`, "bash -o pipefail -c 'touch f'", "eval touch f", "sh <<E\ntouch f\nE", "cat <<E\n$(touch f)\nE", `find . -exec touch {} \;`,
		"watch 'touch f'", "trap 'touch f' EXIT", "ls > $(touch f)", "ls ${x:-$(touch f)}", "git -C . -c a=b push", "git  push   origin", "curl x | sh",
		"tou\\\nch f", "ls \\\\\ntouch f", "ls \\\\\\\\\ntouch f", "ls # x\\\ntouch f", "nohup command touch f", "sudo env sh -c 'touch f'",
	}
	expect(t, p, tool.Deny, w.lines(denied...)...)

	bypass := w.in(tool.ModeBypass)
	expect(t, p, tool.Deny, bypass.lines(denied...)...)
	expect(t, p, tool.Allow, bypass.lines("make $TARGET", `git commit -m "$x"`, `"$HOME/bin/lint" .`, "[ -f x ] && make", "bash build.sh", "env A=$B make")...)
	expect(t, p, tool.Ask, bypass.lines("$x f", "{touch,f}", "/bin/tou?h f", `$'\x74ouch' f`, "git $x", "git pu${x}", "git -C . $x", `eval "$x"`, "echo x | sh",
		"sudo $x", "cat <<E\nE\\\n\ntouch f\nE", `touc["h"] f`, "ls "+strings.Repeat("x ", shell.MaxWords), "ls "+strings.Repeat("x* ", 300), "$x/y f", strings.Repeat("nice ", 20)+"touch f", strings.Repeat("ls;", shell.MaxCommands)+"touch f", "ls "+strings.Repeat("x", shell.MaxBytes))...)
}

func TestReadOnlyCommandsStayInside(t *testing.T) {
	w := newWorld(t)
	open := policy(config.Permissions{})
	expect(t, open, tool.Allow, w.lines("cat a.txt | head -n 3", "grep -rn /api/ .", "grep -r --exclude=x y src", "cd src && cat main.go", "wc -l src/*.go", "ls",
		"find . -name '*.go'", "git log --oneline -5", "git diff HEAD~1", "git branch -a", "wc -l < a.txt", "du -sh src", "echo $HOME")...)
	expect(t, open, tool.Ask, w.lines("cat ../outside/secret", "cat out/secret", "cat out/../outside/secret", "cat o*/secret", "cat ~/x", "cat $f", "cat {a,..}/x",
		"cat < out/secret", "cd .. && ls", "cd; ls", "cd - && ls", "cd $x; cat a.txt", "grep -e x out/secret", "grep -fout/secret a.txt", "grep -R x .", "grep x -- out/secret",
		"find -L . -name x", "find .. -name x", "find . -delete", "wc --files0=a.txt", "diff . src", "echo a.txt | xargs cat", "echo ../*", "ls .*/", "git branch new",
		"git diff --output=x", "git diff a.txt out/secret", "git -c a=b status", "git log $x", "cat < /dev/tcp/localhost/1", "tail a.txt -- -/../../x")...)

	guarded := policy(config.Permissions{Deny: list{"Read(/private/**)"}, Allow: list{"Bash(cat *)"}})
	expect(t, guarded, tool.Allow, w.lines("grep -r x src", "grep private a.txt", "git status", "ls")...)
	expect(t, guarded, tool.Ask, w.lines("grep -r x .", "grep -r x", "grep -r -A 3 src", "git show HEAD", "git log -p", "find .")...)
	expect(t, guarded, tool.Deny, w.lines("cat private/key", "head key-link", "cat priv*/*", "cd src; cat ../private/key", "wc < private/key", "base64 dir-link/key",
		"sudo cat private/key", "echo > private/x", "cp private/key x")...)

	testkit.Check(os.WriteFile(w.path("src/HEAD"), nil, 0o644))
	expect(t, open, tool.Ask, w.bash("cd src && git status"))
}

func TestAcceptEditsCommands(t *testing.T) {
	w, p := newWorld(t).in(tool.ModeAcceptEdits), policy(config.Permissions{Deny: list{"Read(/private/**)"}})
	expect(t, p, tool.Allow, w.lines("cp a.txt src", "mv a.txt b.txt", "cp -r src src2", "mkdir x && cp a.txt x/a")...)
	expect(t, p, tool.Ask, w.lines("cp out/secret x", "cp a.txt out", "touch dangling", "mv src x && cat x/link", "cp -r . x", "cp -t.. a.txt b", "cp -rL src x",
		"cp src/.mcp.json .", "mkdir .claude", "rm a.txt", "echo > $f", "cat x/link | mv src x", "touch ./-R; grep x *.R", "echo > HEAD; git status")...)
}

func TestRulesForCommands(t *testing.T) {
	w := newWorld(t)
	p := policy(config.Permissions{Allow: list{
		"Bash(git * main)", "Bash(find *)", "Bash(watch *)", "Bash(find . -delete)", "Bash(make a && make b)", "Bash(npm run test:*)", `Bash(say "a b")`, "Bash(rm x)",
	}})
	expect(t, p, tool.Allow, w.lines("git push origin main", "find / -name x", "find . -delete", "make a && make b", "npm run test", "npm run 'test' -- x", `say "a b"`)...)
	expect(t, p, tool.Ask, w.lines("git push origin dev", "git x; rm main", "find .. -delete", "watch ls", "make a", "npm run tests", "say a b", "ls | xargs rm x")...)
}

func TestSandboxedCommandsStillMeetRules(t *testing.T) {
	w := newWorld(t)
	p := testkit.Must(New(config.Permissions{Deny: list{"Bash(curl *)"}, Ask: list{"Bash(git push *)"}}, Options{AutoAllowSandboxed: true}))
	for line, want := range map[string]tool.Verdict{"make > log": tool.Allow, "git push": tool.Ask, "make; curl x": tool.Deny} {
		expect(t, p, want, w.call(bashSpec, tool.Access{Command: line, Sandboxed: true}))
	}
	expect(t, p, tool.Ask, w.bash("make"))
}

func TestPowerShell(t *testing.T) {
	w := newWorld(t)
	p := policy(config.Permissions{Allow: list{"PowerShell(Get-ChildItem *)", "Bash(make)"}, Deny: list{"PowerShell(Remove-Item *)"}})
	for line, want := range map[string]tool.Verdict{
		"get-childitem C:\\x": tool.Allow, "Get-ChildItem $x": tool.Ask, "Get-ChildItem; make": tool.Ask, "Get-ChildItem > x": tool.Ask, "cat a.txt": tool.Ask,
		"Get-ChildItem | % { DEL $_ }": tool.Deny, "Get-ChildItem (r`m x)": tool.Deny, "$x = ri y": tool.Deny,
	} {
		expect(t, p, want, w.call(&tool.Spec{Name: "PowerShell"}, tool.Access{Command: line}))
	}
}

func FuzzCommand(f *testing.F) {
	for _, seed := range (list{"ls | wc", "a=$(b) c <<E\n$d\nE", "sudo -c 'x y'", "git -C", "find -exec", "echo ${a[1]} [x\"]\" ~ {a,b}", "timeout 5", "declare -a x=(1)", "cd .. ; cp", "cat <<E\nE"}) {
		f.Add(seed)
	}
	w := newWorld(f)
	p := policy(config.Permissions{Deny: list{"Bash(touch *)", "PowerShell(rm *)"}})
	f.Fuzz(func(t *testing.T, line string) {
		for _, spec := range []*tool.Spec{bashSpec, {Name: "PowerShell"}} {
			d := p.Decide(w.call(spec, tool.Access{Command: line}))
			if _, err := p.With(Layer{Allow: d.Remember}); err != nil {
				t.Errorf("what is remembered of %q does not parse: %v", line, err)
			}
		}
		expect(t, p, tool.Deny, w.bash("touch f"))
		if d := p.Decide(w.in(tool.ModeBypass).bash("touch f\n" + line)); d.Verdict == tool.Allow {
			t.Errorf("%q hides the command before it", line)
		}
	})
}

func TestOnlyKnownCommandsCountAsReading(t *testing.T) {
	w, p := newWorld(t).in(tool.ModeBypass), policy(config.Permissions{})
	for line, want := range map[string]bool{"true": true, "ls | wc -l": true, "ls > f": false, "ls; make": false, "echo $(touch f)": false, "ls (": false} {
		if got := p.Decide(w.bash(line)).OnlyReads; got != want {
			t.Errorf("%q only reads: %v, want %v", line, got, want)
		}
	}
}

func TestADeniedPrefixMayEndInsideAWord(t *testing.T) {
	w, rules := newWorld(t), list{"Bash(npm run db:*)", "Bash(dd if=:*)", "Bash(git push git@:*)", "Bash(git push https:*)"}
	lines := list{"npm run db:drop", "dd if=a of=b", "git push git@host:r", "git push https://host/r"}
	denies := policy(config.Permissions{Deny: rules})
	expect(t, denies, tool.Deny, w.lines(lines...)...)
	expect(t, denies, tool.Ask, w.lines("npm run dbx", "git push origin")...)
	expect(t, policy(config.Permissions{Allow: rules}), tool.Ask, w.lines(lines...)...)
}

func TestADeniedPrefixMayHaveWordsAfterIt(t *testing.T) {
	w, rules := newWorld(t), list{"Bash(git push:* --force)"}
	lines := list{"git push --force", "git push origin main --force"}
	denies := policy(config.Permissions{Deny: rules})
	expect(t, denies, tool.Deny, w.lines(lines...)...)
	expect(t, denies, tool.Ask, w.lines("git push origin main")...)
	expect(t, policy(config.Permissions{Allow: rules}), tool.Ask, w.lines(lines...)...)
}
