package config

import (
	"fmt"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/toolyard/toolyard/internal/tool"
)

// ToolOverride is an entry under "tools" in the YAML file.
type ToolOverride struct {
	// Pattern is the entry's key: a tool's name, in which * stands for any text.
	Pattern    string   `yaml:"-"`
	Visibility string   `yaml:"visibility"`
	AlwaysLoad *bool    `yaml:"always_load"`
	OwnerOnly  *bool    `yaml:"owner_only"`
	Disabled   bool     `yaml:"disabled"`
	SearchHint string   `yaml:"search_hint"`
	Examples   []string `yaml:"examples"`
}

// ToolOverrides returns the section that reads them, in the file's order.
func ToolOverrides(target *[]ToolOverride) Section {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
			return fmt.Errorf("line %d: tools must map each tool's name to its settings", node.Line)
		}
		for pair := range slices.Chunk(node.Content, 2) {
			var override ToolOverride
			if err := Into(&override)(pair[1]); err != nil {
				return err
			}
			override.Pattern = pair[0].Value
			if _, err := path.Match(override.Pattern, ""); err != nil {
				return fmt.Errorf("line %d: %q is not a name or a pattern", pair[0].Line, override.Pattern)
			}
			if _, ok := tool.ParseVisibility(override.Visibility); !ok && override.Visibility != "" {
				return fmt.Errorf("line %d: the visibility of %s is %q; use tool, skill or internal", pair[0].Line, override.Pattern, override.Visibility)
			}
			*target = append(*target, override)
		}
		return nil
	}
}
