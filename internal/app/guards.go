package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/hook"
	"github.com/toolyard/toolyard/internal/permission"
	"github.com/toolyard/toolyard/internal/sandbox"
	"github.com/toolyard/toolyard/internal/tool"
)

// findFolders replaces the workspace and the data folder by their real paths.
func (a *App) findFolders(context.Context) (err error) {
	if a.cfg.Workspace, err = realFolder(a.cfg.Workspace); err != nil {
		return fmt.Errorf("--workspace: %w", err)
	}
	if err := os.MkdirAll(a.cfg.DataDir, 0o700); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	if a.cfg.DataDir, err = realFolder(a.cfg.DataDir); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	for _, dir := range slices.Concat(a.cfg.Skills, a.cfg.Agents) {
		if _, err := realFolder(dir); err != nil {
			return fmt.Errorf("--skills or --agents: %w", err)
		}
	}
	if a.cfg.DataDir == a.cfg.Workspace {
		return errors.New("--data-dir must not be the workspace itself, where tools could change the server's own data")
	}
	return nil
}

func realFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", path)
	}
	return filepath.EvalSymlinks(path)
}

func (a *App) loadGuards(context.Context) (err error) {
	var warnings []string
	if a.settings, warnings, err = config.LoadSettings(a.cfg.Settings...); err != nil {
		return err
	}
	a.settings.Permissions.Allow = append(a.settings.Permissions.Allow, a.cfg.Allow...)
	if a.cfg.PermissionMode == "auto" {
		warnings = append(warnings, "permission mode auto needs a model, which the server never calls; using default")
	}
	for _, warning := range warnings {
		a.log.Warn(warning)
		a.addCheck("settings", func() (bool, string) { return false, warning })
	}
	if a.mode, err = permission.ParseMode(cmp.Or(a.cfg.PermissionMode, a.settings.Permissions.DefaultMode)); err != nil {
		return err
	}
	if a.mode == tool.ModeBypass && a.settings.Permissions.DisableBypassPermissionsMode == "disable" {
		return errors.New("the settings forbid bypassPermissions (disableBypassPermissionsMode); choose another --permission-mode")
	}
	a.addCheck("permissions", func() (bool, string) {
		rules := a.settings.Permissions
		return true, fmt.Sprintf("mode %s; %d allow, %d ask and %d deny rules", a.mode, len(rules.Allow), len(rules.Ask), len(rules.Deny))
	})
	confinement := a.settings.Sandbox
	a.policy, err = permission.New(a.settings.Permissions, permission.Options{
		Workspace: a.cfg.Workspace, Mode: a.mode, Protected: a.protectedPaths(), Private: a.privatePaths(),
		Temp:               func(key tool.Key) string { return sandbox.TempDir(a.dataPath(sandboxFolder), key) },
		AutoAllowSandboxed: autoAllows(confinement),
		ForbidUnsandboxed:  confinement.AllowUnsandboxedCommands != nil && !*confinement.AllowUnsandboxedCommands,
	})
	if err != nil {
		return err
	}
	a.hooks, err = hook.New(a.settings.Hooks, hook.Options{
		ProjectDir: a.cfg.Workspace, SettingsOnly: a.settings.HooksDisabled(), TracerProvider: a.telemetry.Traces, Log: a.log,
	})
	if err != nil {
		return err
	}
	a.onClose(func() { _ = a.hooks.Close() })
	return nil
}

// autoAllows reports whether the settings ask for sandboxed commands to skip
// approval. In a file that turns the sandbox on itself, that is the default.
func autoAllows(s config.Sandbox) bool {
	if s.AutoAllowBashIfSandboxed != nil {
		return *s.AutoAllowBashIfSandboxed
	}
	return s.Enabled != nil && *s.Enabled
}

// protectedPaths are the operator's files that name programs or grant rights, which tools must not change.
func (a *App) protectedPaths() []string {
	return absolute(slices.Concat(a.cfg.Settings, a.cfg.MCPConfig, a.cfg.Skills, a.cfg.Agents, []string{a.cfg.File}))
}

// privatePaths are what no tool may reach: the server's data and secrets, and other callers' workspaces.
func (a *App) privatePaths() []string {
	paths := []string{a.cfg.DataDir, a.cfg.File, a.cfg.RPC.TokensFile, a.cfg.RPC.TLSKey}
	if a.cfg.AuditLog != "-" {
		paths = append(paths, a.cfg.AuditLog)
	}
	if a.cfg.RPC.Authenticates() && !a.cfg.ShareWorkspace {
		paths = append(paths, a.cfg.Workspace)
	}
	return absolute(paths)
}

func absolute(paths []string) (set []string) {
	for _, path := range paths {
		if abs, err := filepath.Abs(path); path != "" && err == nil {
			set = append(set, abs)
		}
	}
	return set
}
