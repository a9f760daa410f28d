// Package grpc makes the methods of a gRPC service into tools. It learns them by
// reflection or from a descriptor set, and speaks protobuf's JSON mapping to the model.
package grpc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/toolyard/toolyard/internal/config"
	"github.com/toolyard/toolyard/internal/source"
)

// Options are what a connection needs beside its endpoint.
type Options struct {
	// Bearer is nil without OAuth.
	Bearer source.Bearer
	// ToolsChanged, when set, is called after the descriptor set's file has changed.
	ToolsChanged func()
}

// Conn implements [source.Conn].
type Conn struct {
	source.Life
	endpoint config.Endpoint
	bearer   source.Bearer
	channel  *grpc.ClientConn
	methods  atomic.Pointer[methods]
}

// Dial prepares a connection. Nothing is read or sent before [Conn.List].
func Dial(endpoint config.Endpoint, opts Options) (*Conn, error) {
	transport := insecure.NewCredentials()
	if endpoint.TLS != nil {
		settings, err := endpoint.TLS.Load()
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(settings)
	}
	// A service's own configuration could otherwise have calls sent twice.
	channel, err := grpc.NewClient(endpoint.URL, grpc.WithTransportCredentials(transport), grpc.WithDisableRetry(), grpc.WithUserAgent("toolyard"),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(source.MaxMessageBytes)))
	if err != nil {
		return nil, err
	}
	c := &Conn{Life: source.NewLife(), endpoint: endpoint, bearer: opts.Bearer, channel: channel}
	if endpoint.Description != "" && opts.ToolsChanged != nil {
		config.OnChange(c.Context(), endpoint.Description, opts.ToolsChanged)
	}
	return c, nil
}

// Transport implements [source.Conn].
func (c *Conn) Transport() string { return config.GRPC }

// Close implements [source.Conn].
func (c *Conn) Close() {
	c.End(errors.New("the connection was closed"))
	_ = c.channel.Close() // it fails only if it was closed before
}

// List implements [source.Conn].
func (c *Conn) List(ctx context.Context) (source.Listing, error) {
	var files []*descriptorpb.FileDescriptorProto
	var served []string
	var err error
	if c.endpoint.Description != "" {
		files, err = readDescriptors(c.endpoint.Description)
	} else {
		files, served, err = c.reflect(ctx)
	}
	if err != nil {
		return source.Listing{}, err
	}
	found, listing, err := readMethods(files, served)
	if err == nil {
		c.methods.Store(found)
	}
	return listing, err
}

func readDescriptors(path string) ([]*descriptorpb.FileDescriptorProto, error) {
	if info, err := os.Stat(path); err == nil && (info.Size() > source.MaxMessageBytes || !info.Mode().IsRegular()) {
		return nil, fmt.Errorf("%s must be a file of at most %d MiB", path, source.MaxMessageBytes>>20)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	if err := descriptorBudget().decode(data, &set); status.Code(err) == codes.ResourceExhausted {
		return nil, fmt.Errorf("%s: %s", path, status.Convert(err).Message())
	} else if err != nil || len(set.File) == 0 {
		return nil, fmt.Errorf("%s is no descriptor set; `buf build -o FILE.binpb` or `protoc --include_imports --include_source_info -o FILE` makes one", path)
	}
	return set.File, nil
}

// Probe asks the standard health service. That it is missing, or refuses, is an answer too.
func (c *Conn) Probe(ctx context.Context) error {
	_, err := grpc_health_v1.NewHealthClient(c.channel).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	if code := status.Code(err); code == codes.Unavailable || ctx.Err() != nil {
		return c.unreachable(err)
	}
	return nil
}

func (c *Conn) unreachable(err error) error {
	return source.Unreachable(fmt.Errorf("cannot reach %s: %s", c.endpoint.URL, status.Convert(err).Message()))
}

// authorize adds the operator's metadata, the trace and the OAuth token, which it returns.
func (c *Conn) authorize(ctx context.Context) (_ context.Context, token string, err error) {
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	md := metadata.Join(metadata.New(c.endpoint.Headers), metadata.New(trace))
	if c.bearer != nil {
		token, err = c.bearer.Token(ctx)
		md.Set("authorization", "Bearer "+token)
	}
	return metadata.NewOutgoingContext(ctx, md), token, err
}

// noteRefusal has a refused token replaced for the next request. This one is not repeated, since it did arrive.
func (c *Conn) noteRefusal(ctx context.Context, err error, token string) error {
	if status.Code(err) != codes.Unauthenticated || token == "" {
		return nil
	}
	return c.bearer.Refused(ctx, token)
}
