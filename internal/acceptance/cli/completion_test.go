//go:build integration

package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/app/apptest"
)

// zshTab types $LINE and a tab into an interactive zsh, and prints the line that results.
const zshTab = `zmodload zsh/zpty
zpty inner zsh -fi
zpty -w inner "$SETUP; show() { print -r -- \"<<\$BUFFER>>\"; exit }; zle -N show; bindkey '^T' show; print READY\$((1+1))"
zpty -r inner seen '*READY2*'
zpty -wn inner "$LINE"$'\t\C-t'
zpty -r inner seen '*<<*>>*'
print -r -- ${${seen##*<<}%%>>*}`

// TestCompletionInEachShell has each shell load the script as the manual says, and complete $LINE.
func TestCompletionInEachShell(t *testing.T) {
	for name, command := range map[string][]string{
		"bash": {"bash", "-c", `source <(${LINE%% *} completion bash); read -ra COMP_WORDS <<<"$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
			read -r _ _ fallback _ function _ < <(complete -p "${LINE%% *}"); $function
			[ -n "$COMPREPLY" ] || COMPREPLY=$(compgen -o "$fallback" -- "${COMP_WORDS[-1]}"); echo "$COMPREPLY"`},
		"zsh":          {"zsh", "-fc", `SETUP="autoload compinit; compinit -uD; source <(${LINE%% *} completion zsh)"` + "\n" + zshTab},
		"zsh in fpath": {"zsh", "-fc", `${LINE%% *} completion zsh >$HOME/_${LINE%% *}; SETUP='fpath+=$HOME; autoload compinit; compinit -uD'` + "\n" + zshTab},
		"fish":         {"fish", "--no-config", "-c", `set program (string split ' ' $LINE)[1]; $program completion fish | source; complete -C $LINE`},
		"powershell": {"pwsh", "-NoProfile", "-Command", `& $env:LINE.Split(' ')[0] completion powershell | Out-String | Invoke-Expression
			(TabExpansion2 $env:LINE $env:LINE.Length).CompletionMatches.CompletionText`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			apptest.WriteFile(t, filepath.Join(dir, "servers.json"), "{}")
			for line, want := range map[string]string{
				"toolyard doc":                     "doctor",
				"toolyard mcp app":                 "approve",
				"toolyard serve --work":            "--workspace",
				"toolyard serve --log-format j":    "json",
				"toolyard serve --mcp-config serv": "servers.json",
				"toolyard-gateway chat --token-":   "--token-file",
			} {
				cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+withBinaries(), "HOME="+t.TempDir(), "TERM=xterm", "LINE="+line)
				output, err := cmd.CombinedOutput()
				if got := strings.TrimSpace(string(output)); err != nil || strings.Contains(got, "\n") || !strings.HasSuffix(got, want) {
					t.Errorf("%q completes to %q (%v), want %q", line, got, err, want)
				}
			}
		})
	}
}
