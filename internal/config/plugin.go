package config

import (
	"path/filepath"
	"slices"
	"strings"
)

// PluginRootVariable is how the files of a Claude Code plugin name its folder.
const PluginRootVariable = "CLAUDE_PLUGIN_ROOT"

// PluginRoot returns the folder of the plugin that a file belongs to. It goes by
// the layout, since a manifest is optional. Any other file's is the folder it is in.
func PluginRoot(file string) string {
	if abs, err := filepath.Abs(file); err == nil {
		file = abs
	}
	dir := filepath.Dir(file)
	parts, levels := []string{"hooks", ".claude-plugin"}, 1
	if strings.EqualFold(filepath.Ext(file), ".md") {
		parts, levels = []string{"commands", "agents"}, 3
	}
	at := dir
	if strings.EqualFold(filepath.Base(file), "SKILL.md") {
		parts, at = []string{"skills"}, filepath.Dir(dir)
	}
	for range levels {
		if slices.Contains(parts, filepath.Base(at)) {
			return filepath.Dir(at)
		}
		at = filepath.Dir(at)
	}
	return dir
}
