package app

import (
	"context"

	"github.com/toolyard/toolyard/internal/builtin/shell"
	"github.com/toolyard/toolyard/internal/sandbox"
	"github.com/toolyard/toolyard/internal/tool"
)

// startShell sets up the sandbox and returns the shell tools.
func (a *App) startShell(context.Context) ([]tool.Tool, error) {
	box := &sandbox.Sandbox{}
	return []tool.Tool{shell.Bash(shell.FindBash(), box, a.tasks), shell.PowerShell(shell.FindPowerShell(), box, a.tasks)}, nil
}
