package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// New makes a tool from a spec and a function of its input struct.
//
// Unless the spec has a schema, it is derived from In: a field is required
// unless its json tag says omitempty, and its jsonschema tag describes it.
// In may also have any of these methods, on a value receiver:
//
//	Summary() string                  // see Tool.Summary
//	Access(Session) Access            // see Tool.CheckPermissions
//	RefineSchema(*jsonschema.Schema)  // add enums, bounds and defaults
//
// New panics if In has no JSON Schema, which is a programming error.
func New[In any](spec Spec, run func(context.Context, Call, In) (Result, error)) Tool {
	spec.Prompt = strings.TrimSpace(spec.Prompt)
	if spec.Schema == nil {
		schema, err := schemaOf[In]()
		if err != nil {
			panic(fmt.Sprintf("tool %s: %v", spec.Name, err))
		}
		spec.Schema = schema
	}
	return &typed[In]{spec: spec, run: run}
}

type typed[In any] struct {
	spec Spec
	run  func(context.Context, Call, In) (Result, error)
}

func (t *typed[In]) Spec() *Spec { return &t.spec }

func (t *typed[In]) Summary(input json.RawMessage) string {
	var in In
	if s, ok := any(&in).(interface{ Summary() string }); ok && decode(input, &in) == nil {
		return s.Summary()
	}
	return ""
}

func (t *typed[In]) CheckPermissions(call Call) Access {
	var in In
	a, ok := any(&in).(interface{ Access(Session) Access })
	if !ok {
		return Access{}
	}
	if err := decode(call.Input, &in); err != nil {
		return Access{Verdict: Deny, Reason: "the input cannot be read: " + err.Error()}
	}
	return a.Access(call.Session)
}

func (t *typed[In]) Execute(ctx context.Context, call Call) (Result, error) {
	var in In
	if err := decode(call.Input, &in); err != nil {
		return Result{}, fmt.Errorf("read the input: %w", err)
	}
	return t.run(ctx, call, in)
}

// decode also takes 2.0 and 1e3 for integers, as JSON Schema does.
func decode[In any](input json.RawMessage, in *In) error {
	err := json.Unmarshal(input, in)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); !ok || !strings.HasPrefix(wrong.Value, "number ") {
		return err
	}
	var value any
	if json.Unmarshal(input, &value) != nil {
		return err
	}
	respelled, _ := json.Marshal(value) // it was JSON a moment ago
	return json.Unmarshal(respelled, in)
}

func schemaOf[In any]() (json.RawMessage, error) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, err
	}
	dropNullTypes(schema)
	var in In
	if r, ok := any(in).(interface{ RefineSchema(*jsonschema.Schema) }); ok {
		r.RefineSchema(schema)
	}
	return json.Marshal(schema)
}

// dropNullTypes turns ["null","array"] into "array". Go's nil slices and
// pointers mean nothing to a model, and some providers refuse lists of types.
func dropNullTypes(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	dropNullTypes(s.Items)
	for _, p := range s.Properties {
		dropNullTypes(p)
	}
}

// Redefine returns t with its spec changed by edit.
func Redefine(t Tool, edit func(*Spec)) Tool {
	r := &redefined{Tool: t, spec: *t.Spec()}
	edit(&r.spec)
	return r
}

type redefined struct {
	Tool
	spec Spec
}

func (r *redefined) Spec() *Spec { return &r.spec }
