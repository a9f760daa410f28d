//go:build unix

package pgtest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolyard/toolyard/internal/host/process"
	"github.com/toolyard/toolyard/internal/testkit"
)

// Bouncer starts PgBouncer in front of the server, in its default session mode, and
// returns the URL that reaches a database through it.
func (s *Server) Bouncer(t testing.TB, url string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // off a plain user's path on Debian
	}
	port := freePort(t)
	settings := fmt.Sprintf("[databases]\n* = host=127.0.0.1 port=%d user=toolyard\n"+
		"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\nserver_login_retry = 0.2\ndefault_pool_size = 40\nmax_client_conn = 400\n", s.port, port)
	testkit.Check(os.WriteFile(filepath.Join(s.dir, "pgbouncer.ini"), []byte(settings), 0o644))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.keepBouncer(t, program)
	}()
	t.Cleanup(func() { <-stopped })
	url = strings.Replace(url, fmt.Sprintf(":%d/", s.port), fmt.Sprintf(":%d/", port), 1)
	testkit.Eventually(t, "PgBouncer to answer", func() bool { return s.Exec(url, "SELECT 1") == nil })
	return url
}

// keepBouncer runs PgBouncer until the test ends. Like an orchestrator it starts
// one again that has exited, and logs why.
func (s *Server) keepBouncer(t testing.TB, program string) {
	for {
		var log bytes.Buffer
		cmd := exec.CommandContext(t.Context(), program, "pgbouncer.ini")
		cmd.Dir, cmd.SysProcAttr, cmd.Stderr = s.dir, &syscall.SysProcAttr{Credential: s.as}, &log
		bouncer, err := process.Start(cmd)
		if err != nil {
			if t.Context().Err() == nil {
				t.Errorf("start PgBouncer, which .ci/install installs: %v", err)
			}
			return
		}
		if err = bouncer.Wait(); t.Context().Err() != nil {
			return
		}
		t.Logf("PgBouncer exited (%v) after: %s", err, log.Bytes()[max(0, log.Len()-500):])
		time.Sleep(time.Second)
	}
}
