package definition

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolyard/toolyard/internal/schema"
)

const (
	// maxBranches and maxFields bound the work of mending one schema.
	maxBranches = 64
	maxFields   = 1000
)

// notAtRoot are the keywords that providers refuse at the root of a schema.
var notAtRoot = []string{"anyOf", "oneOf", "allOf", "$ref", "not", "enum", "const"}

// slips are the traces of the commonest invalid schemas. Only a schema that has
// one is compiled at once, since compiling thousands would slow the start.
var slips = []string{
	`"required":true`, `"required":false`, `"required":null`, `"properties":null`, `"properties":[`, `"items":null`, `"description":null`,
	`"type":""`, `"type":"any"`, `"type":"int"`, `"type":"str"`, `"type":"bool"`, `"type":"float"`, `"type":"dict"`, `"type":"list"`,
	`imum":true`, `imum":false`, `"$ref":"http`,
}

// UsableSchema returns the tool's schema as one of a plain object. Most are
// returned as they are. What has to be left out is left for the server to check.
// thorough looks for every fault, and not only for the common ones.
func (t Tool) UsableSchema(thorough bool) (json.RawMessage, error) {
	root, ok := parseObject(t.Schema)
	if !ok && !slices.Contains([]string{"", "null", "true"}, string(t.Schema)) {
		return nil, errors.New("its input schema is not a JSON Schema")
	}
	kind := root.get("type")
	plain := string(kind) == `"object"`
	if !plain && kind != nil && string(kind) != "null" && !strings.EqualFold(string(kind), `"object"`) && !slices.Contains(decode[[]string](kind), "object") {
		return nil, fmt.Errorf("its input schema has the type %.60s, and a tool's input must be an object", kind)
	}
	usable := t.Schema
	if !plain || slices.ContainsFunc(root, func(m member) bool { return slices.Contains(notAtRoot, m.key) }) {
		usable = flatten(root).encode()
	}
	if thorough || slices.ContainsFunc(slips, func(slip string) bool { return bytes.Contains(usable, []byte(slip)) }) {
		return repair(usable), nil
	}
	return usable, nil
}

// flatten merges the root's branches into one object, which accepts all that they did.
func flatten(root object) object {
	f := &flattener{root: root, budget: maxBranches}
	required := f.visit(root)
	flat := append(object{{"type", encode("object")}}, slices.DeleteFunc(slices.Clone(root), func(m member) bool { return m.key == "type" })...)
	flat.remove(notAtRoot...)
	flat.remove("unevaluatedProperties")
	if flat.set("properties", f.fields.encode()); len(required) > 0 {
		flat.set("required", encode(required))
	}
	if len(f.choices) > 0 {
		flat.set("description", encode(strings.TrimSpace(decode[string](root.get("description"))+" "+strings.Join(f.choices, " "))))
	}
	return flat
}

type flattener struct {
	root, fields object
	// choices say in words what the alternatives required.
	choices []string
	budget  int
}

// visit gathers a branch's fields, and returns those that it always requires.
func (f *flattener) visit(node object) (required []string) {
	if f.budget--; f.budget < 0 {
		return nil
	}
	f.gather(node.child("properties"))
	required = decode[[]string](node.get("required"))
	if pointer, ok := strings.CutPrefix(decode[string](node.get("$ref")), "#/"); ok {
		target := f.root
		for step := range strings.SplitSeq(pointer, "/") {
			target = target.child(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
		}
		required = append(required, f.visit(target)...)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		var sets []string
		for _, raw := range decode[[]json.RawMessage](node.get(keyword)) {
			branch, _ := parseObject(raw)
			if needs := f.visit(branch); keyword == "allOf" {
				required = append(required, needs...)
			} else if len(needs) > 0 {
				sets = append(sets, strings.Join(needs, " and "))
			}
		}
		if sets = slices.Compact(sets); len(sets) > 0 {
			f.choices = append(f.choices, "Give "+strings.Join(sets, ", or ")+".")
		}
	}
	slices.Sort(required)
	return slices.Compact(required)
}

func (f *flattener) gather(fields object) {
	for _, field := range fields {
		switch known := f.fields.get(field.key); {
		case known == nil && len(f.fields) < maxFields:
			f.fields = append(f.fields, field)
		case known != nil && !bytes.Equal(known, field.value):
			f.fields.set(field.key, object{{"anyOf", encode([]json.RawMessage{known, field.value})}}.encode())
		}
	}
}

// repair keeps what is valid of a schema that is not.
func repair(raw json.RawMessage) json.RawMessage {
	compiles := func(text json.RawMessage) bool {
		_, err := schema.Compile(text)
		return err == nil
	}
	if compiles(raw) {
		return raw
	}
	root, _ := parseObject(raw)
	var shared object
	for _, key := range []string{"$defs", "definitions"} {
		if with := append(slices.Clone(shared), member{key, root.get(key)}); root.get(key) != nil && compiles(with.encode()) {
			shared = with
		}
	}
	fields := root.child("properties")
	fields = fields[:min(len(fields), maxFields)]
	for i, field := range fields {
		if i < maxBranches && compiles(append(object{{"properties", object{field}.encode()}}, shared...).encode()) {
			continue
		}
		own, _ := parseObject(field.value)
		fields[i].value = slices.DeleteFunc(own, func(m member) bool {
			text := decode[string](m.value)
			isType := m.key == "type" && slices.Contains([]string{"string", "number", "integer", "boolean", "object"}, text)
			return !isType && (m.key != "description" || text == "")
		}).encode()
	}
	mended := object{{"type", encode("object")}, {"properties", fields.encode()}}
	if required := slices.Compact(slices.Sorted(slices.Values(decode[[]string](root.get("required"))))); len(required) > 0 {
		mended.set("required", encode(required))
	}
	return append(mended, shared...).encode()
}
