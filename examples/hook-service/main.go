// Command hook-service is a policy service: it keeps every tool away from anything named production.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"strings"

	"google.golang.org/grpc"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
)

type policy struct {
	pb.UnimplementedHookServiceServer
}

func (policy) RunHook(_ context.Context, req *pb.RunHookRequest) (*pb.RunHookResponse, error) {
	if req.GetEvent() == "PreToolUse" && strings.Contains(strings.ToLower(req.GetToolInputJson()), "production") {
		return &pb.RunHookResponse{Decision: pb.HookDecision_HOOK_DECISION_DENY, Reason: "production is off limits; use staging"}, nil
	}
	return &pb.RunHookResponse{}, nil // no opinion: the rules and the mode decide
}

func main() {
	address := flag.String("listen", "127.0.0.1:50060", "address to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	server := grpc.NewServer()
	pb.RegisterHookServiceServer(server, policy{})
	log.Fatal(server.Serve(listener))
}
