package main

import (
	"fmt"
	"strings"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/command"
	"github.com/toolyard/toolyard/internal/rpc"
)

// clientFlags are shared by the commands that call a server.
type clientFlags struct {
	Server      string           `default:"${listen}" placeholder:"ADDR" help:"The server's gRPC address (${default})."`
	JSON        bool             `env:"-" help:"Print JSON."`
	Credentials rpc.ClientConfig `embed:"" group:"Credentials"`
}

// connect returns a client, whose connection ends with the process.
func (f *clientFlags) connect() (pb.ToolServiceClient, error) {
	conn, err := rpc.Dial(f.Server, f.Credentials, rpc.Telemetry{})
	if err != nil {
		return nil, err
	}
	return pb.NewToolServiceClient(conn), nil
}

// printJSON prints a message on one line, with the field names of the protos.
func printJSON(m proto.Message) error {
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	if err == nil {
		fmt.Println(string(text))
	}
	return err
}

// printable keeps a tool's text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// explain turns an error into words for a person, and an exit code.
func explain(err error) (string, command.Exit) {
	s, isRPC := status.FromError(err)
	switch {
	case !isRPC:
		return err.Error(), command.Failed
	case s.Code() == codes.Unavailable && rpc.Reason(err) == "":
		return "cannot reach the server; start one with `toolyard serve`, or name it with --server\n  " + s.Message(), command.Unreachable
	case s.Code() == codes.Unavailable:
		return s.Message(), command.Unreachable
	case s.Code() == codes.Unauthenticated:
		return s.Message() + "; give a token with --token-file or TOOLYARD_TOKEN", command.Failed
	}
	return s.Message(), command.Failed
}
