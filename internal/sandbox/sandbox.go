// Package sandbox starts commands.
package sandbox

import (
	"context"
	"os"

	"github.com/toolyard/toolyard/internal/permission/shell"
	"github.com/toolyard/toolyard/internal/sandbox/cell"
	"github.com/toolyard/toolyard/internal/tool"
)

type (
	Command = cell.Command
	Exit    = cell.Exit
	Process interface {
		Wait() Exit
		Kill()
	}
	Sandbox struct{}
	Place   struct{}
)

func (s *Sandbox) Access(line string, _ func(string) shell.Script, _ bool) tool.Access {
	return tool.Access{Command: line}
}

func (s *Sandbox) Enter(context.Context, tool.Session, tool.Restrictions, tool.Access) (*Place, error) {
	return &Place{}, nil
}

func (p *Place) CreateTemp() (*os.File, error) { return os.CreateTemp("", ".toolyard-") }
func (p *Place) Start(c Command, stdout, stderr *os.File) (Process, error) {
	return startDirect(c, os.Environ(), stdout, stderr)
}
func (p *Place) Explain(Exit, string) []string { return nil }
func (p *Place) Quarantine() []string          { return nil }
func (p *Place) Leave()                        {}
