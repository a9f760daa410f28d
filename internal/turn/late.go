package turn

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/toolyard/toolyard/internal/preamble"
	"github.com/toolyard/toolyard/internal/tool"
	"github.com/toolyard/toolyard/internal/wire"
)

const (
	// lateToolsName holds a digest of the late tools that the session was last told of.
	lateToolsName = "turn/late-tools"
	maxLateNames  = 10
)

// reportLateTools tells the person and the model, once, of tools that came too late for a session
// without tool search. If the store is down, the next message does.
func (u *run) reportLateTools() {
	if u.session.Settings.Defers {
		return
	}
	var names []string
	for _, entry := range u.session.Tools().Loaded(false) {
		names = append(names, entry.Spec.Name)
	}
	late, err := preamble.OutOfReach(u.ctx, u.runner.Store, u.session, names)
	if err != nil || len(late) == 0 {
		return
	}
	digest := sha256.Sum256([]byte(strings.Join(late, "\n")))
	if told, err := u.state.Get(u.ctx, lateToolsName); err != nil || bytes.Equal(told, digest[:]) {
		return
	}
	u.state.Set(lateToolsName, digest[:])
	list := strings.Join(late[:min(len(late), maxLateNames)], ", ")
	if len(late) > maxLateNames {
		list += fmt.Sprintf(" and %d more", len(late)-maxLateNames)
	}
	text := "These tools arrived after this conversation began: " + list + ". Its tool list is fixed and it has no tool search, so using them takes a new conversation."
	u.write(nil, eventItem(wire.Event("", tool.Notice(text))), contextItem(text))
}
