// Package form reads the top level of a JSON Schema as a list of fields, and
// turns what a person filled in back into JSON.
package form

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Member is a key of a JSON object, with its value.
type Member struct {
	Name  string
	Value json.RawMessage
}

// Text is a string's own text, or any other value as indented JSON.
func (m Member) Text() string { return text(m.Value) }

func text(value json.RawMessage) string {
	var s string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &s) == nil {
		return s
	}
	return Indent(string(value))
}

// Indent lays JSON out for reading. Other text is returned as it is.
func Indent(source string) string {
	var out bytes.Buffer
	// Indentation grows with the square of the depth.
	if strings.Count(source, "[")+strings.Count(source, "{") > maxIndented || json.Indent(&out, []byte(source), "", "  ") != nil {
		return source
	}
	return out.String()
}

// maxIndented is the most objects and arrays that [Indent] lays out.
const maxIndented = 1000

// Members returns an object's members in their order, or nil if it is not an object.
func Members(object string) (members []Member) {
	decoder := json.NewDecoder(strings.NewReader(object))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid([]byte(object)) {
		return nil
	}
	for decoder.More() {
		key, _ := decoder.Token()
		member := Member{Name: fmt.Sprint(key)}
		if decoder.Decode(&member.Value) != nil {
			return nil
		}
		members = append(members, member)
	}
	return members
}

// Field is a property of a schema.
type Field struct {
	// Key names its input in an HTML form.
	Key                      string
	Name, Title, Description string
	// Type is the schema's first type that is not null, or "".
	Type, Format     string
	Required         bool
	Default          json.RawMessage
	Minimum, Maximum json.Number
	// Choices are the values allowed, or for an array the items allowed.
	Choices []Choice
}

// Choice is one allowed value. An HTML form sends its index.
type Choice struct {
	Value   json.RawMessage
	Title   string
	Default bool
}

type property struct {
	Type                       json.RawMessage
	Title, Description, Format string
	Default, Const             json.RawMessage
	Minimum, Maximum           json.Number
	Enum                       []json.RawMessage
	EnumNames                  []string
	OneOf, AnyOf               []property
	Items                      *property
}

// Fields returns a schema's properties in their order. What it cannot read, it leaves unset.
func Fields(schema string) (fields []Field) {
	var object struct {
		Properties json.RawMessage
		Required   []string
	}
	_ = json.Unmarshal([]byte(schema), &object)
	for i, member := range Members(string(object.Properties)) {
		var p property
		_ = json.Unmarshal(member.Value, &p)
		field := Field{
			Key: "field" + strconv.Itoa(i), Name: member.Name, Title: cmp.Or(p.Title, member.Name), Description: p.Description,
			Type: p.firstType(), Format: p.Format, Required: slices.Contains(object.Required, member.Name),
			Default: p.Default, Minimum: p.Minimum, Maximum: p.Maximum, Choices: cmp.Or(p.Items, &p).choices(),
		}
		defaults := []json.RawMessage{nil}
		if json.Unmarshal(p.Default, &defaults) != nil {
			defaults[0] = p.Default
		}
		for i, choice := range field.Choices {
			field.Choices[i].Default = slices.ContainsFunc(defaults, func(value json.RawMessage) bool { return bytes.Equal(value, choice.Value) })
		}
		fields = append(fields, field)
	}
	return fields
}

func (p *property) firstType() string {
	var types []string
	if json.Unmarshal(p.Type, &types) != nil {
		types = []string{text(p.Type)}
	}
	for _, option := range slices.Concat(p.AnyOf, p.OneOf) {
		types = append(types, option.firstType())
	}
	return cmp.Or(slices.DeleteFunc(types, func(name string) bool { return name == "null" })...)
}

func (p *property) choices() (choices []Choice) {
	for i, value := range p.Enum {
		choices = append(choices, Choice{Value: value, Title: text(value)})
		if i < len(p.EnumNames) {
			choices[i].Title = p.EnumNames[i]
		}
	}
	for _, option := range slices.Concat(p.OneOf, p.AnyOf) {
		if option.Const != nil {
			choices = append(choices, Choice{Value: option.Const, Title: cmp.Or(option.Title, text(option.Const))})
		}
	}
	return choices
}

// DefaultText is the default as an input shows it.
func (f Field) DefaultText() string { return text(f.Default) }

// InputType is the type of the HTML input for a field without choices.
func (f Field) InputType() string {
	if f.Type == "number" || f.Type == "integer" {
		return "number"
	}
	return cmp.Or(map[string]string{"email": "email", "uri": "url", "date": "date"}[f.Format], "text")
}

// Skeleton is an object with a blank value for each required field, to be filled in.
func Skeleton(fields []Field) string {
	var members []Member
	for _, f := range fields {
		blank := map[string]string{"number": "0", "integer": "0", "boolean": "false", "array": "[]", "object": "{}"}[f.Type]
		if len(f.Choices) > 0 && f.Type != "array" {
			blank = string(f.Choices[0].Value)
		}
		if f.Required {
			members = append(members, Member{f.Name, json.RawMessage(cmp.Or(string(f.Default), blank, `""`))})
		}
	}
	return Indent(object(members))
}

// Fill returns the JSON object for a submitted form. Fields left empty are left out.
func Fill(fields []Field, values url.Values) (string, error) {
	var members []Member
	for _, f := range fields {
		value, err := f.read(values[f.Key])
		if err != nil {
			return "", err
		} else if value != nil {
			members = append(members, Member{f.Name, value})
		} else if f.Required {
			return "", fmt.Errorf("%s is required", f.Title)
		}
	}
	return object(members), nil
}

func (f Field) read(inputs []string) (json.RawMessage, error) {
	switch input := cmp.Or(inputs...); {
	case f.Type == "boolean" && len(f.Choices) == 0:
		return json.Marshal(input != "")
	case input == "":
		return nil, nil
	case len(f.Choices) > 0:
		var chosen []json.RawMessage
		for _, input := range inputs {
			i, err := strconv.Atoi(input)
			if err != nil || i < 0 || i >= len(f.Choices) {
				return nil, fmt.Errorf("%s has no such choice", f.Title)
			}
			chosen = append(chosen, f.Choices[i].Value)
		}
		if f.Type == "array" {
			return json.Marshal(chosen)
		}
		return chosen[0], nil
	case f.Type == "integer":
		n, err := strconv.ParseInt(input, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s must be a whole number", f.Title)
		}
		return json.Marshal(n)
	case f.Type == "number":
		if n, err := strconv.ParseFloat(input, 64); err == nil {
			if value, err := json.Marshal(n); err == nil {
				return value, nil
			}
		}
		return nil, fmt.Errorf("%s must be a number", f.Title)
	default:
		return json.Marshal(input)
	}
}

func object(members []Member) string {
	var parts []string
	for _, member := range members {
		name, _ := json.Marshal(member.Name) // a string always can be
		parts = append(parts, string(name)+":"+string(member.Value))
	}
	return "{" + strings.Join(parts, ",") + "}"
}
