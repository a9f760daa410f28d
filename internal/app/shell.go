package app

import (
	"context"

	"github.com/toolyard/toolyard/internal/tool"
)

// startShell sets up the sandbox and returns the shell tools.
func (a *App) startShell(context.Context) ([]tool.Tool, error) { return nil, nil }
