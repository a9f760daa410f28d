package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/api/frontdoor"
	"github.com/toolyard/toolyard/internal/catalog"
	"github.com/toolyard/toolyard/internal/catalog/search"
	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/tool"
)

func newSearch(h *host) (*search.Engine, error) {
	cfg := h.cfg.Search
	cfg.DataDir = h.cfg.DataDir
	opts, err := cfg.Options(h.log)
	if err != nil {
		return nil, err
	}
	engine := search.NewEngine(opts)
	h.onClose(engine.Close)
	h.addCheck("search", func() (bool, string) {
		switch status := engine.Status(); {
		case status.Err != nil:
			return false, "lexical only for now: " + status.Err.Error()
		case status.Model == "":
			return true, "lexical; `toolyard models pull` adds a semantic model"
		default:
			return true, fmt.Sprintf("lexical and %s, with %d of %d vectors ready", status.Model, status.Embedded, status.Total)
		}
	})
	return engine, nil
}

func newCatalog(h *host, engine *search.Engine) *catalog.Catalog {
	overrides := make([]catalog.Override, len(h.cfg.Tools))
	for i, o := range h.cfg.Tools {
		overrides[i] = catalog.Override{
			Pattern: o.Pattern, AlwaysLoad: o.AlwaysLoad, OwnerOnly: o.OwnerOnly, Disabled: o.Disabled, SearchHint: o.SearchHint, Examples: o.Examples,
		}
		if visibility, ok := tool.ParseVisibility(o.Visibility); ok {
			overrides[i].Visibility = &visibility
		}
	}
	tools := catalog.New(engine, overrides, h.log)
	h.addProblems("tool names", tools.Collisions)
	return tools
}

// misspelledRules warns of rules and hooks that miss their tool by case alone, and so leave it unguarded.
// Any other unknown name may be that of a client's tool.
func misspelledRules(settings config.Settings, tools *catalog.Catalog) (warnings []string) {
	for _, rule := range slices.Concat(settings.Permissions.Deny, settings.Permissions.Ask) {
		name, _, _ := strings.Cut(strings.TrimSpace(rule), "(")
		if meant := tools.InOtherCase(name); meant != "" {
			warnings = append(warnings, fmt.Sprintf("the rule %q does not bind %s, since case counts in names", rule, meant))
		}
	}
	for _, group := range slices.Concat(settings.Hooks["PreToolUse"], settings.Hooks["PermissionRequest"], settings.Hooks["PostToolUse"]) {
		names := strings.Split(group.Matcher, "|")
		for _, name := range names {
			if meant := tools.InOtherCase(name); meant != "" && !slices.Contains(names, meant) {
				warnings = append(warnings, fmt.Sprintf("the hook matcher %q does not match %s, since case counts in names", group.Matcher, meant))
			}
		}
	}
	return warnings
}

func unusedPatterns(tools *catalog.Catalog, door *frontdoor.Door) (warnings []string) {
	for _, pattern := range tools.UnusedOverrides() {
		warnings = append(warnings, fmt.Sprintf("%q, under tools, matches no tool so far", pattern))
	}
	for _, pattern := range door.UnusedPatterns(context.Background()) {
		warnings = append(warnings, fmt.Sprintf("%q, in --mcp-expose, matches no tool so far", pattern))
	}
	return warnings
}
