package hook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/guard/audit"
	"github.com/toolyard/toolyard/internal/host/process"
	"github.com/toolyard/toolyard/internal/tool"
)

// lingerFor is how long a finished hook's output is awaited while something that it started holds the pipe.
const lingerFor = time.Second

var errTooMuchOutput = fmt.Errorf("its answer is larger than the limit of %d MiB", MaxOutputBytes>>20)

// exitError is a command that ran and exited with a code that does not block.
type exitError struct {
	code   int
	stderr string
}

func (e *exitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("exit status %d: %.500s", e.code, e.stderr), ": ")
}

// withoutOutput describes a failure for the server's log.
func withoutOutput(err error) string {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return fmt.Sprintf("exit status %d", exit.code)
	}
	return audit.Redact(err.Error())
}

func (r *Runner) bindCommand(h *handler) error {
	if strings.TrimSpace(h.settings.Command) == "" {
		return errors.New(`a command hook needs "command"`)
	}
	h.name = fmt.Sprintf("`%.80s`", audit.Redact(h.settings.Command))
	h.call = func(ctx context.Context, event *payload) (answer, error) {
		cmd := r.command(ctx, h, event)
		if event.Event != SessionStart {
			return runCommand(ctx, cmd, event)
		}
		file, err := os.CreateTemp("", "toolyard-env-*")
		if err != nil {
			return answer{}, err
		}
		_ = file.Close()
		defer func() { _ = os.Remove(file.Name()) }()
		cmd.Env = append(cmd.Env, "CLAUDE_ENV_FILE="+file.Name())
		a, err := runCommand(ctx, cmd, event)
		var problem error
		if a.env, problem = readExports(file.Name(), cmd.Env); problem != nil {
			a.notices = append(a.notices, fmt.Sprintf("The SessionStart hook %s: %v", h.name, problem))
		}
		return a, err
	}
	return nil
}

func (r *Runner) command(ctx context.Context, h *handler, event *payload) *exec.Cmd {
	project := cmp.Or(r.opts.ProjectDir, event.session.Workspace)
	folders := append([]string{"CLAUDE_PROJECT_DIR=" + project, "TOOLYARD_SESSION_WORKSPACE=" + event.session.Workspace, "TOOLYARD_SESSION_DIR=" + event.Dir}, h.env...)
	if root := h.settings.PluginRoot; root != "" {
		folders = append(folders, config.PluginRootVariable+"="+root)
	}
	argv := []string{"sh", "-c", h.settings.Command}
	if h.settings.Args != nil {
		argv = append([]string{h.settings.Command}, h.settings.Args...)
		var pairs []string
		for _, folder := range folders {
			name, path, _ := strings.Cut(folder, "=")
			pairs = append(pairs, "${"+name+"}", path)
		}
		for i := range argv {
			argv[i] = strings.NewReplacer(pairs...).Replace(argv[i])
		}
	} else if runtime.GOOS == "windows" {
		if _, err := exec.LookPath("sh"); err != nil {
			argv = []string{"powershell", "-NoProfile", "-NonInteractive", "-Command", h.settings.Command}
		}
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = startingFolder(project, event, argv)
	cmd.Env = slices.Concat(cmd.Environ(), event.env, folders)
	for name, value := range traceHeaders(ctx) {
		cmd.Env = append(cmd.Env, strings.ToUpper(name)+"="+value)
	}
	return cmd
}

// startingFolder is the session's folder, unless the hook could then run what the agent has put there:
// because it names one of the project's files by a relative path, or because the folder is one of many callers'.
func startingFolder(project string, event *payload, argv []string) string {
	namesFile := slices.ContainsFunc(strings.FieldsFunc(strings.Join(argv, " "), func(r rune) bool { return strings.ContainsRune(" \t\n\"';&|()<>=`", r) }), func(word string) bool {
		info, err := os.Stat(filepath.Join(project, word))
		return err == nil && info.Mode().IsRegular() && !filepath.IsAbs(word)
	})
	// A call may have removed the working directory, which should not fail every later hook.
	for _, dir := range []string{event.Dir, event.session.Workspace} {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !namesFile && event.session.Owner == "" {
			return dir
		}
	}
	return project
}

func traceHeaders(ctx context.Context) map[string]string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier
}

func runCommand(ctx context.Context, cmd *exec.Cmd, event *payload) (answer, error) {
	var stdout, stderr cappedBuffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(event.encoded), &stdout, &stderr, lingerFor
	if err := process.Run(ctx, cmd); cmd.ProcessState == nil || !cmd.ProcessState.Exited() || err != nil && ctx.Err() != nil {
		return answer{}, err
	}
	code, complaint := cmd.ProcessState.ExitCode(), strings.TrimSpace(stderr.buf.String())
	a, err := parseOutput(event.Event, stdout.buf.Bytes())
	if stdout.overflowed {
		a, err = answer{}, errTooMuchOutput
	}
	if code != 0 && !bytes.HasPrefix(bytes.TrimSpace(stdout.buf.Bytes()), []byte("{")) {
		a.context = ""
	}
	switch {
	case code == 2 && event.Event == PermissionRequest:
		return a, err
	case code == 2:
		if a.verdict != tool.Deny || a.reason == "" {
			a.reason = complaint
		}
		a.verdict = tool.Deny
		return a, nil
	case code == 126 || code == 127: // the shell could not run it
		return a, fmt.Errorf("it could not be run: %.500s", complaint)
	case code > 128 && code < 160: // the shell reports a signal
		return a, fmt.Errorf("it was ended by signal %d", code-128)
	case code != 0 && err == nil && a.verdict == tool.Undecided:
		return a, &exitError{code, complaint}
	}
	return a, err
}

// cappedBuffer takes all that is written, so the writer never blocks, but keeps only the start.
type cappedBuffer struct {
	buf        bytes.Buffer
	overflowed bool
}

func (c *cappedBuffer) Write(p []byte) (int, error) {
	room := MaxOutputBytes - c.buf.Len()
	c.overflowed = c.overflowed || len(p) > room
	c.buf.Write(p[:min(len(p), room)])
	return len(p), nil
}
