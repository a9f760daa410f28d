package app

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolyard/toolyard/internal/builtin/shell"
	"github.com/toolyard/toolyard/internal/sandbox"
	"github.com/toolyard/toolyard/internal/sandbox/cell"
	"github.com/toolyard/toolyard/internal/tool"
)

// sandboxFolder, in the data folder, holds the temporary folders and caches of commands.
const sandboxFolder = "sandbox"

// startShell sets up the sandbox and returns the shell tools.
func (a *App) startShell(context.Context) ([]tool.Tool, error) {
	// Settings and MCP files can hold headers and keys. Skills stay readable, since their scripts are run.
	private := slices.Concat(a.privatePaths(), a.outsideWorkspace(absolute(slices.Concat(a.cfg.Settings, a.cfg.MCPConfig))))
	box, err := sandbox.New(sandbox.Options{
		Settings: a.settings.Sandbox, Workspace: a.cfg.Workspace, Dir: a.dataPath(sandboxFolder),
		Protected: a.protectedPaths(), Private: private,
	})
	if err != nil {
		return nil, err
	}
	a.onClose(box.Close)
	a.sessionEnded = append(a.sessionEnded, box.EndSession)
	a.addCheck("sandbox", box.Status)
	if ok, detail := box.Status(); ok {
		a.log.Info("sandbox", "in_force", detail)
	} else {
		a.log.Warn("sandbox", "in_force", detail)
	}
	bash, powerShell := shell.FindBash(), shell.FindPowerShell(os.Getenv("TOOLYARD_POWERSHELL"))
	if bash == "" && powerShell == "" {
		const missing = "no bash on PATH, so there is no tool to run commands"
		a.log.Warn(missing)
		a.addCheck("shell", func() (bool, string) { return false, missing })
	}
	return []tool.Tool{shell.Bash(bash, box, a.tasks), shell.PowerShell(powerShell, box, a.tasks)}, nil
}

// outsideWorkspace drops the files that are part of the project, which git must be able to read.
func (a *App) outsideWorkspace(files []string) []string {
	return slices.DeleteFunc(files, func(file string) bool {
		dir, _ := realFolder(filepath.Dir(file))
		return cell.Within(a.cfg.Workspace, dir)
	})
}
