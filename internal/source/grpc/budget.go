package grpc

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"
)

// A value can take one byte on the wire and hundreds once decoded, so a limit on bytes does not bound memory.
const (
	maxResponseValues   = 2_000_000
	maxDescriptorValues = 16_000_000
)

// budget decodes messages, up to a limit on the values in all of them. Each message counts
// for its fields, set or not, since they are all written out. Each item of a list counts too.
type budget struct {
	what        string
	limit, used int
	// types finds what an Any holds. It is nil where there can be none.
	types protoregistry.MessageTypeResolver
}

func descriptorBudget() *budget { return &budget{what: "the description", limit: maxDescriptorValues} }

// encoded is a message that has not been counted yet.
type encoded struct {
	data []byte
	of   protoreflect.MessageDescriptor
}

// receive decodes the next message of a stream.
func (b *budget) receive(stream grpc.ClientStream, message proto.Message) error {
	// To Empty every field is unknown, and so stays as bytes.
	raw := new(emptypb.Empty)
	if err := stream.RecvMsg(raw); err != nil {
		return err
	}
	return b.decode(raw.ProtoReflect().GetUnknown(), message)
}

func (b *budget) decode(data []byte, message proto.Message) error {
	for todo := []encoded{{data, message.ProtoReflect().Descriptor()}}; len(todo) > 0; {
		if todo = b.count(todo[len(todo)-1], todo[:len(todo)-1]); b.used > b.limit {
			return status.Errorf(codes.ResourceExhausted, "%s is larger than the limit of %d values", b.what, b.limit)
		}
	}
	if err := proto.Unmarshal(data, message); err != nil {
		return status.Errorf(codes.Internal, "%s is damaged: %v", b.what, err)
	}
	return nil
}

// count adds the messages within one to todo. It stops at damage, which decoding then reports.
func (b *budget) count(m encoded, todo []encoded) []encoded {
	var typeURL, held []byte
	for len(m.data) > 0 && b.used <= b.limit {
		number, kind, size := protowire.ConsumeField(m.data)
		if size < 0 {
			break
		}
		_, _, tagSize := protowire.ConsumeTag(m.data)
		field, value := m.of.Fields().ByNumber(number), m.data[tagSize:size]
		if m.data = m.data[size:]; kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		switch {
		case field == nil:
		case field.Message() != nil:
			b.used += 1 + field.Message().Fields().Len()
			todo = append(todo, encoded{value, field.Message()})
		case field.IsList():
			b.used += itemsIn(value, field.Kind())
		case field.FullName() == "google.protobuf.Any.type_url":
			typeURL = value
		case field.FullName() == "google.protobuf.Any.value":
			held = value
		}
	}
	if held != nil && b.types != nil {
		if found, err := b.types.FindMessageByURL(string(typeURL)); err == nil {
			b.used += found.Descriptor().Fields().Len()
			return append(todo, encoded{held, found.Descriptor()})
		}
		b.types = nil // each failure asks the service, so after one, sizes must do
	}
	b.used += len(held) / 2
	return todo
}

// itemsIn counts the items in one field of a list. Numbers may be packed together.
func itemsIn(value []byte, kind protoreflect.Kind) (items int) {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind:
		return 1
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return len(value) / 4
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return len(value) / 8
	}
	for _, b := range value {
		if b < 0x80 { // the last byte of a varint
			items++
		}
	}
	return items
}
