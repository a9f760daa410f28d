package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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

func (a *App) dataPath(name string) string { return filepath.Join(a.cfg.DataDir, name) }

func absolute(paths []string) (set []string) {
	for _, path := range paths {
		if abs, err := filepath.Abs(path); path != "" && err == nil {
			set = append(set, abs)
		}
	}
	return set
}
