package tool

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

// Call is one use of a tool, with all that the tool may reach.
type Call struct {
	ID string
	// Input is a JSON object that fits the tool's schema.
	Input   json.RawMessage
	Session Session
	State   State
	Bounds  Bounds
	Client  Client
	// Run makes another call as part of this one, through every guard.
	Run func(ctx context.Context, name string, input json.RawMessage) Result
}

// Key names a session. An empty ID means that the call has no session.
type Key struct {
	// Owner is the caller's identity; empty without authentication.
	Owner string
	ID    string
}

// Session is what a call knows of its session, as it stood when the call began.
type Session struct {
	Key
	// Workspace is the session's root folder: absolute, with links resolved.
	Workspace string
	// Dir is the working directory, where relative paths start.
	Dir  string
	Mode Mode
	// Env holds KEY=value pairs that SessionStart hooks exported.
	Env []string
	// AgentType is set in a sub-agent's session.
	AgentType string
	// HookSets names the skills and agent types whose hooks bind the session.
	HookSets []string
}

// Abs makes path absolute and clean, without following links. A leading ~ is
// the home folder.
func (s Session) Abs(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.Dir, path)
}

// State is a session's small memory, shared by its calls and stored with their
// results. Without a session nothing is kept.
type State interface {
	// Get returns nil for a key that is not set.
	Get(ctx context.Context, key string) ([]byte, error)
	// Set is seen at once by the session's other calls. A nil value deletes.
	Set(key string, value []byte)
	// Chdir changes the working directory of the session's later calls.
	Chdir(ctx context.Context, dir string) error
}

// Mode is a permission mode, spelled as in settings files.
type Mode string

// The permission modes.
const (
	ModeDefault     Mode = "default"
	ModeAcceptEdits Mode = "acceptEdits"
	ModePlan        Mode = "plan"
	ModeDontAsk     Mode = "dontAsk"
	ModeBypass      Mode = "bypassPermissions"
)
