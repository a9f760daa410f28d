package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeArgument is how a completion script asks the program itself, so that it is never out of date.
const completeArgument = "__complete"

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish,powershell" help:"bash, zsh, fish or powershell."`
}

func (c *completionCmd) Run(ctx *kong.Context) error {
	script := map[string]string{
		"bash": `_FUNC() { COMPREPLY=($(NAME __complete "${COMP_WORDS[@]:1:COMP_CWORD}")); }
complete -o default -F _FUNC NAME`,
		"zsh": `#compdef NAME
_FUNC() { local -a found=(${(f)"$(NAME __complete "${(@)words[2,CURRENT]}")"}); (( $#found )) && compadd -a found || _files; }
if [[ $funcstack[1] == _NAME ]]; then _FUNC; else compdef _FUNC NAME; fi`,
		"fish": `complete -c NAME -a '(NAME __complete (commandline -opc)[2..] (commandline -ct | string collect -a))'`,
		"powershell": `Register-ArgumentCompleter -Native -CommandName NAME -ScriptBlock {
  param($word, $ast)
  $words = @($ast.CommandElements | Select-Object -Skip 1 | ForEach-Object { "$_" })
  if (-not $word) { $words += ' ' }
  & NAME __complete @words
}`,
	}[c.Shell]
	name := ctx.Model.Name
	fmt.Println(strings.NewReplacer("FUNC", "complete_"+strings.ReplaceAll(name, "-", "_"), "NAME", name).Replace(script))
	return nil
}

// complete prints the commands or flags that could finish the last word. When it prints none, the shell offers files.
func complete(node *kong.Node, words []string) {
	if len(words) == 0 {
		words = []string{""}
	}
	last := strings.TrimSpace(words[len(words)-1])
	for _, word := range words[:len(words)-1] {
		if i := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
			node = node.Children[i]
		}
	}
	var candidates []string
	for _, child := range node.Children {
		candidates = append(candidates, child.Name)
	}
	if strings.HasPrefix(last, "-") {
		for _, flag := range slices.Concat(node.AllFlags(true)...) {
			candidates = append(candidates, "--"+flag.Name)
		}
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, last) {
			fmt.Println(candidate)
		}
	}
}
