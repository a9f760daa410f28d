package client

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// firstDirectID is above the ids that the SDK gives its own requests.
	firstDirectID = 1 << 30
	cancelWait    = 5 * time.Second
)

// An introduction is what each request says of its client, since revision 2026-07-28.
type introduction struct {
	// offered is the SDK's own, from the handshake.
	offered mcp.Meta
	// members are those of a _meta object, encoded. Older revisions have none.
	members []byte
}

func (i *introduction) agree(revision string) {
	if revision > lastSessionRevision {
		meta := mcp.Meta{}
		maps.Copy(meta, i.offered)
		meta[mcp.MetaKeyProtocolVersion] = revision
		meta[mcp.MetaKeyClientCapabilities] = withoutMark(meta[mcp.MetaKeyClientCapabilities])
		i.members = members(meta)
	}
}

// withoutMark spares a server the decoding, on every call, of what only a listing looks at.
func withoutMark(capabilities any) map[string]json.RawMessage {
	var kept map[string]json.RawMessage
	text, _ := json.Marshal(capabilities) // the SDK has sent this object before
	_ = json.Unmarshal(text, &kept)
	delete(kept, "experimental")
	return kept
}

func members(meta mcp.Meta) []byte {
	if len(meta) == 0 {
		return nil
	}
	text, _ := json.Marshal(meta) // strings, numbers, and what the SDK has sent before
	return text[1 : len(text)-1]
}

// call makes a tool call without the SDK's layers, which cost as much as the
// rest of Toolyard. If the server wants further rounds, it sets x.replay, and the SDK takes over.
func (p *program) call(ctx context.Context, x *exchange, name string, arguments json.RawMessage) error {
	number := firstDirectID + x.number
	quoted, _ := json.Marshal(name) // a string always encodes
	line := bytes.NewBuffer(make([]byte, 0, len(arguments)+len(p.conn.introduction.members)+200))
	line.WriteString(`{"jsonrpc":"2.0","id":` + strconv.FormatInt(number, 10) + `,"method":"tools/call","params":{"name":` + string(quoted) + `,"arguments":`)
	if err := json.Compact(line, arguments); err != nil {
		return err
	}
	if always, own := p.conn.introduction.members, members(x.meta()); always != nil || own != nil {
		line.WriteString(`,"_meta":{`)
		if line.Write(always); always != nil && own != nil {
			line.WriteByte(',')
		}
		line.Write(own)
		line.WriteByte('}')
	}
	line.WriteString("}}")
	id, _ := jsonrpc.MakeID(float64(number))
	x.answer = make(chan *jsonrpc.Response, 1)
	if err := p.send(ctx, &jsonrpc.Request{ID: id}, line.Bytes()); err != nil && ctx.Err() == nil {
		return err
	}
	select {
	case response := <-x.answer:
		if response.Error == nil && p.conn.introduction.members != nil && asksForInput(response.Result) {
			x.replay = response
		}
		return response.Error
	case <-p.conn.Done():
		return p.conn.Err()
	case <-ctx.Done():
		go p.cancel(number)
		return ctx.Err()
	}
}

// answerDirect hands a response to the direct call that waits for it, if there is one.
func (t *tap) answerDirect(msg jsonrpc.Message) bool {
	response, ok := msg.(*jsonrpc.Response)
	if !ok {
		return false
	}
	if number, _ := response.ID.Raw().(int64); number < firstDirectID {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if x := t.byID[response.ID]; x != nil {
		if delete(t.byID, x.id); response.Error == nil {
			x.result = response.Result
		}
		x.answer <- response
	}
	return true
}

// replay answers the SDK's first round of a call that was begun directly, since the server must not get it twice.
func (p *program) replay(ctx context.Context, msg jsonrpc.Message) bool {
	x := exchangeOf(ctx)
	request, ok := msg.(*jsonrpc.Request)
	if x == nil || !ok || request.Method != "tools/call" || x.replay == nil {
		return false
	}
	result := x.replay.Result
	x.replay = nil
	p.conn.tap.sending(ctx, msg)
	p.receive(&jsonrpc.Response{ID: request.ID, Result: result})
	return true
}

func (p *program) cancel(id int64) {
	ctx, stop := context.WithTimeout(p.conn.life, cancelWait)
	defer stop()
	params := json.RawMessage(`{"requestId":` + strconv.FormatInt(id, 10) + `}`)
	_ = p.Write(ctx, &jsonrpc.Request{Method: "notifications/cancelled", Params: params}) // the call has been given up either way
}
