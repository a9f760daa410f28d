package grpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/toolyard/toolyard/internal/source"
)

// mirror is one conversation with a server's reflection service.
type mirror struct {
	stream grpc.ClientStream
	files  map[string]*descriptorpb.FileDescriptorProto
	bytes  int
	values *budget
}

// reflect returns the names of the server's services, and the files that define them.
func (c *Conn) reflect(ctx context.Context) (files []*descriptorpb.FileDescriptorProto, services []string, err error) {
	err = c.withMirror(ctx, func(m *mirror) error {
		reply, err := m.ask(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}})
		if err != nil {
			return err
		}
		listed := reply.GetListServicesResponse().GetService()
		if services = []string{}; len(listed) > source.MaxTools {
			return fmt.Errorf("it has more services than the limit of %d", source.MaxTools)
		}
		for _, service := range listed {
			services = append(services, service.Name)
		}
		files, err = m.define(services...)
		return err
	})
	return files, services, err
}

// withMirror tries the older name of the reflection service too, which has the same messages.
func (c *Conn) withMirror(ctx context.Context, talk func(*mirror) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx, token, err := c.authorize(ctx)
	if err != nil {
		return err
	}
	for _, version := range []string{"v1", "v1alpha"} {
		method := "/grpc.reflection." + version + ".ServerReflection/ServerReflectionInfo"
		stream, err := c.channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
		if err != nil {
			return c.unreachable(err)
		}
		if err = talk(&mirror{stream: stream, files: map[string]*descriptorpb.FileDescriptorProto{}, values: descriptorBudget()}); status.Code(err) != codes.Unimplemented {
			return cmp.Or(c.noteRefusal(ctx, err, token), err)
		}
	}
	return source.Unreachable(errors.New(`the service has no reflection; name a descriptor set with "descriptors"`))
}

// define fetches the files that define the symbols, and all that those import. What the server lacks is left out.
func (m *mirror) define(symbols ...string) ([]*descriptorpb.FileDescriptorProto, error) {
	var requests []*reflection.ServerReflectionRequest
	for _, symbol := range symbols {
		requests = append(requests, &reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol}})
	}
	asked := map[string]bool{}
	for ; len(requests) > 0; requests = requests[1:] {
		if m.files[requests[0].GetFileByFilename()] != nil {
			continue
		}
		reply, err := m.ask(requests[0])
		if err != nil {
			return nil, err
		}
		for _, data := range reply.GetFileDescriptorResponse().GetFileDescriptorProto() {
			file := new(descriptorpb.FileDescriptorProto)
			values := *m.values // a file that is sent again does not count again
			if err := values.decode(data, file); err != nil {
				return nil, fmt.Errorf("reflection: %s", status.Convert(err).Message())
			}
			if m.files[file.GetName()] == nil {
				m.files[file.GetName()], m.bytes, m.values = file, m.bytes+len(data), &values
			}
			for _, name := range file.Dependency {
				if !asked[name] {
					asked[name] = true
					requests = append(requests, &reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_FileByFilename{FileByFilename: name}})
				}
			}
		}
		if m.bytes > source.MaxMessageBytes {
			return nil, fmt.Errorf("its descriptors are larger than the limit of %d MiB", source.MaxMessageBytes>>20)
		}
	}
	return slices.Collect(maps.Values(m.files)), nil
}

func (m *mirror) ask(request *reflection.ServerReflectionRequest) (*reflection.ServerReflectionResponse, error) {
	// After io.EOF, receiving gives the reason.
	if err := m.stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	reply := new(reflection.ServerReflectionResponse)
	return reply, descriptorBudget().receive(m.stream, reply)
}
