package grpc

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/toolyard/toolyard/internal/testkit"
)

func TestAMessageIsDecodedAtItsLimitAndNotPastIt(t *testing.T) {
	three := &fieldmaskpb.FieldMask{Paths: []string{"a", "", "c"}}
	for message, values := range map[proto.Message]int{
		three: 3,
		&descriptorpb.SourceCodeInfo_Location{Path: []int32{1, 300, -1, 0}}:      4,
		testkit.Must(structpb.NewList([]any{1, "a"})):                            2 * (1 + 6),
		testkit.Must(anypb.New(three)):                                           1 + 3,
		testkit.Must(anypb.New(wrapperspb.Bytes(make([]byte, 1000)))):            1,
		&anypb.Any{TypeUrl: "example.test/Unknown", Value: []byte("0123456789")}: 5,
	} {
		data, decoded := testkit.Must(proto.Marshal(message)), message.ProtoReflect().New().Interface()
		if err := (&budget{limit: values - 1, types: protoregistry.GlobalTypes}).decode(data, decoded); status.Code(err) != codes.ResourceExhausted {
			t.Errorf("past its limit, %v gave %v", message, err)
		}
		if err := (&budget{limit: values, types: protoregistry.GlobalTypes}).decode(data, decoded); err != nil || !proto.Equal(message, decoded) {
			t.Errorf("at its limit, %v gave %v, %v", message, decoded, err)
		}
	}
}

func FuzzBudget(f *testing.F) {
	f.Add(testkit.Must(proto.Marshal(testkit.Must(anypb.New(testkit.Must(structpb.NewList([]any{1, []any{"a"}})))))))
	f.Fuzz(func(t *testing.T, data []byte) {
		err := (&budget{limit: maxResponseValues, types: protoregistry.GlobalTypes}).decode(data, new(anypb.Any))
		if want := proto.Unmarshal(data, new(anypb.Any)); (err == nil) != (want == nil) && status.Code(err) != codes.ResourceExhausted {
			t.Errorf("it gave %v, and the library %v", err, want)
		}
	})
}
