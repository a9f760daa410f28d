package turn

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/toolyard/toolyard/gen/toolyard/v1"
	"github.com/toolyard/toolyard/internal/excerpt"
	"github.com/toolyard/toolyard/internal/session"
)

// maxContextBytes is where one piece of context for the model is cut.
const maxContextBytes = 256 << 10

// Item is one entry of a session's stream.
type Item = pb.TurnResponse

// Lanes says which items a stream carries.
type Lanes struct{ Events, ModelInput bool }

// ParseLanes reads a request's lanes. None means fallback.
func ParseLanes(lanes []pb.Lane, fallback Lanes) (Lanes, error) {
	for _, lane := range lanes {
		if lane != pb.Lane_LANE_EVENT && lane != pb.Lane_LANE_MODEL_INPUT {
			return Lanes{}, session.Refuse(session.ErrInvalid, "lanes holds %v; use LANE_EVENT and LANE_MODEL_INPUT", lane)
		}
	}
	if len(lanes) == 0 {
		return fallback, nil
	}
	return Lanes{slices.Contains(lanes, pb.Lane_LANE_EVENT), slices.Contains(lanes, pb.Lane_LANE_MODEL_INPUT)}, nil
}

func (l Lanes) carry(item *Item) bool {
	return l.Events && item.GetEvent() != nil || l.ModelInput && item.GetModelInput() != nil
}

func eventItem(event *pb.Event) *Item { return &Item{Item: &pb.TurnResponse_Event{Event: event}} }

func resultItem(result *pb.ToolResult) *Item {
	return &Item{Item: &pb.TurnResponse_ModelInput{ModelInput: &pb.ModelInput{Kind: &pb.ModelInput_Result{Result: result}}}}
}

func contextItem(text string) *Item {
	text = excerpt.Valid(excerpt.Head(text, maxContextBytes))
	return &Item{Item: &pb.TurnResponse_ModelInput{ModelInput: &pb.ModelInput{Kind: &pb.ModelInput_Context{Context: text}}}}
}

func completedItem(status pb.TurnStatus, reason string) *Item {
	completed := &pb.TurnCompleted{Status: status, StopReason: excerpt.Valid(excerpt.Head(reason, maxContextBytes))}
	return eventItem(&pb.Event{Kind: &pb.Event_TurnCompleted{TurnCompleted: completed}})
}

func resolvedEvent(resolved *pb.RequestResolved) *pb.Event {
	return &pb.Event{Kind: &pb.Event_RequestResolved{RequestResolved: resolved}}
}

func withdrawn(request *pb.Request) *pb.RequestResolved {
	return &pb.RequestResolved{RequestId: request.GetRequestId(), CallId: request.GetCallId(), Resolution: pb.Resolution_RESOLUTION_WITHDRAWN}
}

func encode(items []*Item) ([][]byte, error) {
	encoded := make([][]byte, len(items))
	for i, item := range items {
		var err error
		if encoded[i], err = proto.Marshal(item); err != nil {
			return nil, fmt.Errorf("encode an item: %w", err)
		}
	}
	return encoded, nil
}

func decode(stored session.Item) (*Item, error) {
	item := &Item{}
	if err := proto.Unmarshal(stored.Data, item); err != nil {
		return nil, fmt.Errorf("decode item %d: %w", stored.Sequence, err)
	}
	item.Sequence = stored.Sequence
	return item, nil
}
