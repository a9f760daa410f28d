//go:build integration && linux

package sandbox_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/app/apptest"
	"github.com/toolyard/toolyard/internal/testkit"
)

func TestACallersSupervisorsAreLimited(t *testing.T) {
	s := start(t, ``, apptest.Team(t, "ann", "bo"))
	ann := s.Caller("ann")
	s.Expect(ann.Exec("idle", "Bash", input("echo kept >$TMPDIR/note")), apptest.OK)
	for i := range 64 {
		s.Expect(ann.Exec(fmt.Sprint("s", i), "Bash", input("sleep 600", `"run_in_background":true`)), apptest.OK)
	}
	s.Expect(ann.Exec("idle", "Bash", input("true")), apptest.Failed, "64 of this caller's sessions, the limit")
	s.Expect(ann.Exec("s0", "Bash", input("true")), apptest.OK)
	s.Expect(s.Caller("bo").Exec("s", "Bash", input("true")), apptest.OK)
	testkit.Must(ann.DeleteSession(t.Context(), &pb.DeleteSessionRequest{SessionId: "s0"}))
	s.Expect(ann.Exec("idle", "Bash", input("cat $TMPDIR/note")), apptest.OK, "kept")
}

func TestACommandsQuestionsAreLimited(t *testing.T) {
	p := &person{server: confined(t, "namespaces", ``), answer: always(&pb.ApprovalAnswer{Allow: true})}
	var urls []string
	for range 65 {
		urls = append(urls, site(t, httptest.NewServer).URL)
	}
	const curl = "curl -sSf --noproxy '' "
	if p.Expect(p.call("Bash", input(curl+strings.Join(urls, " "))), apptest.Failed, strings.Repeat("hello ", 64), "limit of 64 questions"); len(p.asked) != 64 {
		t.Errorf("it asked %d times", len(p.asked))
	}
	p.Expect(p.call("Bash", input(curl+urls[64])), apptest.OK, "hello")
}

func TestOpenedPortsAreLimited(t *testing.T) {
	s := confined(t, "namespaces", ``)
	open := func(port int) *pb.ToolResult { return s.bash("true", fmt.Sprint(`"open_port":`, port)) }
	for port := 41001; port <= 41008; port++ {
		s.Expect(open(port), apptest.OK, "is open")
	}
	s.Expect(open(41009), apptest.Failed, "8 ports, which is the limit")
	s.Expect(open(41001), apptest.OK, "is open")
}

func TestProxyConnectionsPastTheLimitWait(t *testing.T) {
	web := site(t, httptest.NewServer).Listener.Addr()
	confined(t, "namespaces", fmt.Sprintf(`"network":{"allowedDomains":[%q]}`, web)).ok(python(fmt.Sprintf(`import os, select, urllib.parse
proxy = urllib.parse.urlparse(os.environ["HTTP_PROXY"])
def tunnel():
    s = create_connection((proxy.hostname, proxy.port))
    s.send(b"CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n")
    return s
held = []
for _ in range(256):
    held.append(tunnel())
    assert b" 200 " in held[-1].recv(100)
late = tunnel()
assert not select.select([late], [], [], 0.2)[0]
held[0].close()
print(late.recv(100))`, web)), "200 Connection established")
}

func TestSharedMemoryIsLimited(t *testing.T) {
	s := confined(t, "namespaces", ``)
	s.Expect(s.bash("fallocate -l $((2**30+1)) /dev/shm/a"), apptest.Failed, "No space left")
	s.ok("df -B1 --output=size /dev/shm", fmt.Sprint(1<<30))
}

func TestATemporaryFolderExpiresAfterAWeek(t *testing.T) {
	s := start(t, ``)
	folders := map[string]string{}
	for name, age := range map[string]time.Duration{"fresh": 7*24*time.Hour - time.Hour, "stale": 7*24*time.Hour + time.Hour} {
		folders[name] = strings.TrimSpace(apptest.Text(s.Exec(name, "Bash", input("echo kept >$TMPDIR/note; echo $TMPDIR"))))
		testkit.Check(os.Chtimes(folders[name], time.Time{}, time.Now().Add(-age)))
	}
	s.Server = s.Restart()
	if _, err := os.Stat(folders["stale"]); !os.IsNotExist(err) {
		t.Errorf("the stale folder gave %v", err)
	}
	s.Expect(s.Exec("fresh", "Bash", input("cat $TMPDIR/note")), apptest.OK, "kept")
	s.Expect(s.Exec("stale", "Bash", input("touch $TMPDIR/new")), apptest.OK)
}
