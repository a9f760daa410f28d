package upstream

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/content/excerpt"
	"github.com/toolyard/toolyard/internal/source"
	"github.com/toolyard/toolyard/internal/source/oauth"
	"github.com/toolyard/toolyard/internal/tool"
)

const (
	connectingState = pb.McpServerState_MCP_SERVER_STATE_CONNECTING
	readyState      = pb.McpServerState_MCP_SERVER_STATE_READY
	idleState       = pb.McpServerState_MCP_SERVER_STATE_IDLE
	failedState     = pb.McpServerState_MCP_SERVER_STATE_FAILED
	needsLoginState = pb.McpServerState_MCP_SERVER_STATE_NEEDS_LOGIN
	disabledState   = pb.McpServerState_MCP_SERVER_STATE_DISABLED

	maxErrorChars = 500
	// maxStrayLogged is how many stray lines of one instance reach the log above debug level.
	maxStrayLogged = 5
)

// instance is one running copy of a source, or one connection to it.
type instance struct {
	up       *upstream
	isCommon bool
	owner    string
	// entry is expanded for the owner, with the secrets in values.
	entry  config.Source
	values []string
	// groups are those that the owner had when a program's instance was made.
	groups []string
	// credentials may appear in no result at all, nor passwords after their names.
	// secrets knows more values, which are kept out of errors and logs.
	credentials []string
	passwords   []*regexp.Regexp
	secrets     *strings.Replacer
	signer      atomic.Pointer[oauth.Signer]
	stderr      tail
	// triedLogin is the time of the last login that ended a wait for one. Only the instance's goroutine uses it.
	triedLogin time.Time

	ctx  context.Context
	stop context.CancelFunc
	// These wake the instance's goroutine: a call waits, the tools have changed, a call got no answer, the sandbox's rules have changed.
	wanted, stale, suspect, outdated chan struct{}

	// The upstream's lock guards the rest.
	state     pb.McpServerState
	lastError string
	// unreachable is set when the last failure came before any credential could have mattered.
	unreachable bool
	// staleList says why the tools could not be listed again.
	staleList string
	conn      source.Conn
	// offer is nil until the tools are known, and while a caller's are the common ones.
	offer *offer
	// attempts counts finished attempts to connect, and attempted is closed at the end of the next.
	attempts  int
	attempted chan struct{}
	// calls counts the open calls. Of those, sent have a connection, and waiting wait for the next attempt.
	calls, sent, waiting int
	lastCall             time.Time
	// silentSince is the start of the first call since the last answer, or zero.
	silentSince time.Time
	// replaced is set when the owner's secrets or groups have changed. The last call then stops the instance.
	replaced bool
	strays   int
}

func newInstance(u *upstream, owner string, entry config.Source, values []string) *instance {
	program := secretsOfProgram(entry.Endpoint)
	in := &instance{
		up: u, owner: owner, entry: entry, values: values,
		credentials: spellings(slices.Concat(entry.Credentials(), values, program.distinct)...), passwords: program.ordinary,
		secrets: entry.Redactor(), state: idleState, attempted: make(chan struct{}),
		wanted: make(chan struct{}, 1), stale: make(chan struct{}, 1), suspect: make(chan struct{}, 1), outdated: make(chan struct{}, 1),
	}
	in.ctx, in.stop = context.WithCancel(u.ctx)
	return in
}

func (in *instance) logins() oauth.Logins {
	opts := in.up.manager.opts
	return oauth.Logins{Store: opts.Vault, DataDir: opts.DataDir, Server: in.up.name, Owner: in.owner, Service: in.up.kind == tool.API}
}

// currentOffer returns the tools that the instance has, or nil. The caller holds the lock.
func (in *instance) currentOffer() *offer {
	if in.offer != nil {
		return in.offer
	}
	return in.up.common.offer
}

func (in *instance) stray(line []byte) {
	in.up.mu.Lock()
	in.strays++
	level := slog.LevelInfo
	if in.strays > maxStrayLogged || !in.isCommon && in.owner != "" {
		level = slog.LevelDebug
	}
	in.up.mu.Unlock()
	if in.up.log.Enabled(in.ctx, level) {
		in.up.log.Log(in.ctx, level, "skipped a line that is not a message", "line", excerpt.Line(in.redact(string(line[:min(len(line), keptBytes)])), maxErrorChars))
	}
}
