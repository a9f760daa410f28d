package form

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Fill returns the JSON object for a form's inputs, by [Field.Key]. Fields left empty are left out.
func Fill(fields []Field, values url.Values) (string, error) {
	var members []Member
	for _, f := range fields {
		value, err := f.Read(values[f.Key])
		if err != nil {
			return "", err
		} else if value != nil {
			members = append(members, Member{f.Name, value})
		}
	}
	return object(members), nil
}

// Read returns the value of a field's inputs, which are the indexes of choices or
// else one text. It is nil for an optional field that was left empty. An answer is
// checked here because the person can still correct it; once sent, it is final.
func (f Field) Read(inputs []string) (json.RawMessage, error) {
	switch input := cmp.Or(inputs...); {
	case input == "" && f.Required:
		return nil, fmt.Errorf("%s is required", f.Title)
	case input == "":
		return nil, nil
	case len(f.Choices) > 0:
		return f.readChoices(inputs)
	case f.Type == "integer":
		n, err := strconv.ParseInt(strings.TrimSpace(input), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s must be a whole number", f.Title)
		}
		return encode(n, f.within(float64(n), f.Minimum, f.Maximum, "%s must be %s %s"))
	case f.Type == "number":
		n, err := strconv.ParseFloat(strings.TrimSpace(input), 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("%s must be a number", f.Title)
		}
		return encode(n, f.within(n, f.Minimum, f.Maximum, "%s must be %s %s"))
	default:
		return encode(input, f.within(float64(utf8.RuneCountInString(input)), f.MinLength, f.MaxLength, "%s must have %s %s characters"))
	}
}

func (f Field) readChoices(inputs []string) (json.RawMessage, error) {
	var chosen []json.RawMessage
	for _, input := range inputs {
		i, err := strconv.Atoi(input)
		if err != nil || i < 0 || i >= len(f.Choices) {
			return nil, fmt.Errorf("%s has no such choice", f.Title)
		}
		chosen = append(chosen, f.Choices[i].Value)
	}
	if f.Type == "array" {
		return encode(chosen, f.within(float64(len(chosen)), f.MinItems, f.MaxItems, "%s takes %s %s of its choices"))
	} else if len(chosen) > 1 {
		return nil, fmt.Errorf("%s takes one choice", f.Title)
	}
	return chosen[0], nil
}

// within words its refusal with the field's title, the side and the bound.
func (f Field) within(n float64, least, most json.Number, format string) error {
	if bound, err := least.Float64(); err == nil && n < bound {
		return fmt.Errorf(format, f.Title, "at least", least)
	}
	if bound, err := most.Float64(); err == nil && n > bound {
		return fmt.Errorf(format, f.Title, "at most", most)
	}
	return nil
}

func encode[T any](value T, refusal error) (json.RawMessage, error) {
	if refusal != nil {
		return nil, refusal
	}
	return json.Marshal(value)
}
