package client

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolyard/toolyard/internal/mcp/loop"
)

func TestACallOffersEveryCapabilityButTheMark(t *testing.T) {
	i := introduction{offered: mcp.Meta{mcp.MetaKeyClientCapabilities: &mcp.ClientCapabilities{
		Experimental: loop.Mark("ours").Capability(), Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}},
	}}}
	i.agree("2026-07-28")
	const want = `"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}},"roots":{}},"io.modelcontextprotocol/protocolVersion":"2026-07-28"`
	if string(i.members) != want {
		t.Errorf("a call's _meta has %s", i.members)
	}
}
