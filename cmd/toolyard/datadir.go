package main

import (
	"cmp"

	"github.com/toolyard/toolyard/internal/config"
)

// dataFlag is shared by the commands that work on a server's files, and not through the server.
type dataFlag struct {
	DataDir string `type:"path" placeholder:"DIR" help:"The server's data folder (~/.local/share/toolyard)."`
}

func (f dataFlag) dataDir() string { return cmp.Or(f.DataDir, config.DefaultDataDir()) }
