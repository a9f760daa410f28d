package permission

import (
	"fmt"
	"path/filepath"
	"strings"
)

// SkipUnusable leaves out the allow rules of a settings file that cannot be used,
// such as mcp__*. Claude Code skips them too, and without one a call only asks.
func SkipUnusable(allow []string) (kept, warnings []string) {
	for _, text := range allow {
		if _, err := parseRules("allow", []string{text}); err != nil {
			warnings = append(warnings, fmt.Sprintf("%v; it is skipped", err))
		} else {
			kept = append(kept, text)
		}
	}
	return kept, warnings
}

// MeantAsAbsolute warns of rules such as Read(/etc/**), whose first folder is in the
// root of the file system and not in the workspace, where they start.
func MeantAsAbsolute(rules []string, workspace string) (warnings []string) {
	for _, text := range rules {
		r, err := ParseRule(text)
		name, pattern, _ := strings.Cut(text, "(")
		if err != nil || r.path == nil || r.path.roots != nil || !strings.HasPrefix(pattern, "/") {
			continue
		}
		if first, _, _ := strings.Cut(r.path.glob, "/"); exists(separator+first) && !exists(filepath.Join(workspace, first)) {
			warnings = append(warnings, fmt.Sprintf("the rule %q starts at the workspace, so it does not guard /%s; for that, write %s(/%s", text, first, name, pattern))
		}
	}
	return warnings
}
