package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/hook"
	"github.com/toolyard/toolyard/internal/permission"
	"github.com/toolyard/toolyard/internal/sandbox"
	"github.com/toolyard/toolyard/internal/tool"
)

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
