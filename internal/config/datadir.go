// Package config reads what an operator writes, as plain structs: flags, the
// YAML file, settings files and MCP files. It reads them tolerantly, and an
// error names the file, the line and the cause.
package config

import (
	"os"
	"path/filepath"
)

// DefaultDataDir is where Toolyard keeps its data unless told otherwise.
func DefaultDataDir() string {
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "toolyard")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return filepath.Join(os.TempDir(), "toolyard")
	}
	return filepath.Join(home, ".local", "share", "toolyard")
}
