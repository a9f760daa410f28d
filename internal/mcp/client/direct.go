package client

import (
	"bytes"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// firstDirectID is above the ids that the SDK gives its own requests.
	firstDirectID = 1 << 30
	cancelWait    = 5 * time.Second
)

// call makes a tool call without the SDK's layers, which cost as much as the
// rest of Toolyard. Before 2026-07-28 a call is one request and one response.
func (p *program) call(ctx context.Context, x *exchange, name string, arguments json.RawMessage) error {
	number := firstDirectID + x.number
	quoted, _ := json.Marshal(name) // a string always encodes
	line := bytes.NewBuffer(make([]byte, 0, len(arguments)+200))
	line.WriteString(`{"jsonrpc":"2.0","id":` + strconv.FormatInt(number, 10) + `,"method":"tools/call","params":{"name":` + string(quoted) + `,"arguments":`)
	if err := json.Compact(line, arguments); err != nil {
		return err
	}
	if meta := x.meta(); len(meta) > 0 {
		text, _ := json.Marshal(meta) // strings and a number
		line.WriteString(`,"_meta":` + string(text))
	}
	line.WriteString("}}")
	id, _ := jsonrpc.MakeID(float64(number))
	x.answer = make(chan error, 1)
	if err := p.send(ctx, &jsonrpc.Request{ID: id}, line.Bytes()); err != nil && ctx.Err() == nil {
		return err
	}
	select {
	case err := <-x.answer:
		return err
	case <-p.conn.Done():
		return p.conn.Err()
	case <-ctx.Done():
		go p.cancel(number)
		return ctx.Err()
	}
}

func (p *program) cancel(id int64) {
	ctx, stop := context.WithTimeout(p.conn.life, cancelWait)
	defer stop()
	params := json.RawMessage(`{"requestId":` + strconv.FormatInt(id, 10) + `}`)
	_ = p.Write(ctx, &jsonrpc.Request{Method: "notifications/cancelled", Params: params}) // the call has been given up either way
}
