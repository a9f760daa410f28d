// Package form reads the top level of a JSON Schema as a list of fields, and
// turns what a person filled in back into JSON.
package form

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
)

// Field is a property of a schema.
type Field struct {
	// Key names its input in an HTML form.
	Key                      string
	Name, Title, Description string
	// Type is the schema's first type that is not null, or "".
	Type, Format string
	Required     bool
	Default      json.RawMessage
	Bounds
	// Choices are the values allowed, or for an array the items allowed.
	Choices []Choice
}

// Bounds are a schema's limits on a number, a text's characters and an array's items. Each may be unset.
type Bounds struct {
	Minimum, Maximum, MinLength, MaxLength, MinItems, MaxItems json.Number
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
	Bounds
	Enum         []json.RawMessage
	EnumNames    []string
	OneOf, AnyOf []property
	Items        *property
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
			Default: p.Default, Bounds: p.Bounds, Choices: cmp.Or(p.Items, &p).choices(),
		}
		if field.Type == "boolean" && field.Choices == nil {
			field.Choices = []Choice{{Value: json.RawMessage("true"), Title: "Yes"}, {Value: json.RawMessage("false"), Title: "No"}}
		}
		var defaults []json.RawMessage
		if json.Unmarshal(p.Default, &defaults) != nil {
			defaults = []json.RawMessage{p.Default}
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
func (f Field) DefaultText() string {
	if string(f.Default) == "null" {
		return ""
	}
	return text(f.Default)
}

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
		if len(f.Choices) > 0 && f.Type != "array" && f.Type != "boolean" {
			blank = string(f.Choices[0].Value)
		}
		if f.Required {
			members = append(members, Member{f.Name, json.RawMessage(cmp.Or(string(f.Default), blank, `""`))})
		}
	}
	return Indent(object(members))
}
