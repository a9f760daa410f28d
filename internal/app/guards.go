package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/guard/hook"
	"github.com/toolyard/toolyard/internal/guard/permission"
	"github.com/toolyard/toolyard/internal/guard/sandbox"
	"github.com/toolyard/toolyard/internal/guard/team"
	"github.com/toolyard/toolyard/internal/tool"
)

// watchRules loads the operator's rules, hooks and groups, and loads them again when their files change.
func watchRules(h *host) (*config.Watched[*team.Rules], error) {
	hooks := hook.New(hook.Options{ProjectDir: h.cfg.Workspace, TracerProvider: h.telemetry.Traces, Log: h.log})
	h.onClose(func() { _ = hooks.Close() })
	var first *team.Rules
	rules, err := config.Watch(config.Files(absolute(append([]string{h.cfg.File}, h.cfg.Settings...))...), func() (*team.Rules, error) {
		return loadRules(&h.cfg, hooks, first != nil)
	})
	if err != nil {
		return nil, err
	}
	first = rules.Current()
	for _, warning := range first.Warnings {
		h.log.Warn(warning)
	}
	h.addProblems("settings", func() []string {
		now := rules.Fresh()
		problems := slices.Clone(now.Warnings)
		// It is not read unasked, since it can name programs and may be a stranger's.
		own := filepath.Join(h.cfg.Workspace, ".claude", "settings.json")
		if _, err := os.Stat(own); err == nil && len(h.cfg.Settings) == 0 {
			problems = append(problems, "the rules and hooks of "+own+" are not in force; if you trust it, name it with --settings")
		}
		if err := rules.Err(); err != nil {
			problems = append(problems, "the edit is not in force, and the rules from before it are: "+err.Error())
		}
		if !reflect.DeepEqual(now.Settings.Sandbox, first.Settings.Sandbox) {
			problems = append(problems, "the sandbox's settings have changed, which takes a restart")
		}
		return problems
	})
	h.addCheck("permissions", func() (bool, string) {
		now := rules.Fresh()
		p := now.Settings.Permissions
		return true, fmt.Sprintf("mode %s; %d allow, %d ask and %d deny rules", now.Default.Mode, len(p.Allow), len(p.Ask), len(p.Deny))
	})
	h.background(func(ctx context.Context) {
		rules.Follow(ctx, func(_ *team.Rules, err error) {
			if err != nil {
				h.log.Error("the edit to the rules is not in force", "error", err)
			} else {
				h.log.Info("rules, hooks and groups reloaded")
			}
		})
	})
	return rules, nil
}

func loadRules(cfg *Config, hooks *hook.Runner, reloading bool) (*team.Rules, error) {
	groups := cfg.Groups
	if reloading {
		now, err := cfg.reread()
		if err != nil {
			return nil, err
		}
		groups = now.Groups
	}
	settings, warnings, err := config.LoadSettings(cfg.Settings...)
	if err != nil {
		return nil, err
	}
	// A file is empty for a moment while it is saved, which must not drop its deny rules.
	if reloading && settings.EmptyFile != "" {
		return nil, fmt.Errorf("%s is empty; write {} to have no rules", settings.EmptyFile)
	}
	rules, confinement := &settings.Permissions, settings.Sandbox
	allow, skipped := permission.SkipUnusable(rules.Allow)
	warnings = append(warnings, permission.MeantAsAbsolute(slices.Concat(rules.Deny, rules.Ask), cfg.Workspace)...)
	rules.Allow, warnings = append(allow, cfg.Allow...), append(warnings, skipped...)
	if cfg.PermissionMode == "auto" {
		warnings = append(warnings, "permission mode auto needs a model, which the server never calls; using default")
	}
	mode, err := permission.ParseMode(cmp.Or(cfg.PermissionMode, rules.DefaultMode))
	if err != nil {
		return nil, err
	}
	if mode == tool.ModeBypass && rules.DisableBypassPermissionsMode == "disable" {
		return nil, errors.New("the settings forbid bypassPermissions (disableBypassPermissionsMode); choose another --permission-mode")
	}
	loaded, err := team.NewRules(settings, groups, permission.Options{
		Workspace: cfg.Workspace, Mode: mode, Protected: cfg.protectedPaths(), Private: cfg.privatePaths(),
		Temp:               func(key tool.Key) string { return sandbox.TempDir(cfg.dataPath(sandboxFolder), key) },
		AutoAllowSandboxed: autoAllows(confinement),
		AskAboutSandboxed:  confinement.AutoAllowBashIfSandboxed != nil && !*confinement.AutoAllowBashIfSandboxed,
		ForbidUnsandboxed:  confinement.AllowUnsandboxedCommands != nil && !*confinement.AllowUnsandboxedCommands,
	}, hooks)
	if err != nil {
		return nil, err
	}
	loaded.Warnings = warnings
	return loaded, nil
}

// autoAllows reports whether the settings ask for sandboxed commands to skip
// approval. In a file that turns the sandbox on itself, that is the default.
func autoAllows(s config.Sandbox) bool {
	if s.AutoAllowBashIfSandboxed != nil {
		return *s.AutoAllowBashIfSandboxed
	}
	return s.Enabled != nil && *s.Enabled
}
