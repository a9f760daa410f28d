package form_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/toolyard/toolyard/internal/gateway/form"
)

const schema = `{"type":"object","required":["name","pet"],"properties":{
	"name":{"type":"string","title":"Name","minLength":2,"maxLength":3},
	"age":{"type":["null","integer"],"minimum":1,"default":null},
	"weight":{"anyOf":[{"type":"null"},{"type":"number"}],"maximum":2.5},
	"agreed":{"type":"boolean","default":false},
	"pet":{"type":"string","enum":["p1","p2"],"enumNames":["Cat","Dog"],"default":"p2"},
	"fish":{"type":"array","maxItems":2,"items":{"anyOf":[{"const":"f1","title":"Tuna"},{"const":"f2"},{"const":"f3"}]},"default":["f1","f3"]},
	"anything":true}}`

func TestFieldsKeepTheirOrderTypesAndChoices(t *testing.T) {
	var got []string
	for _, f := range form.Fields(schema) {
		line := f.Title + ":" + f.Type
		for _, choice := range f.Choices {
			if line += " " + choice.Title; choice.Default {
				line += "*"
			}
		}
		got = append(got, line)
	}
	const want = "Name:string, age:integer, weight:number, agreed:boolean Yes No*, pet:string Cat Dog*, fish:array Tuna* f2 f3*, anything:"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
	if text := form.Fields(schema)[1].DefaultText(); text != "" {
		t.Errorf("a default of null shows as %q", text)
	}
}

func TestFill(t *testing.T) {
	const least = "field0=雪人&field4=0"
	for inputs, want := range map[string]string{
		least: `{"name":"雪人","pet":"p1"}`,
		least + "&field1=9007199254740993&field2=.5&field3=1&field5=2&field5=0": `{"name":"雪人","age":9007199254740993,"weight":0.5,"agreed":false,"pet":"p1","fish":["f3","f1"]}`,
		"field4=0":                            "Name is required",
		"field0=雪":                            "Name must have at least 2 characters",
		least + "&field1=1.5":                 "age must be a whole number",
		least + "&field1=0":                   "age must be at least 1",
		least + "&field2=3":                   "weight must be at most 2.5",
		least + "&field2=NaN":                 "weight must be a number",
		least + "&field4=1":                   "pet takes one choice",
		least + "&field5=3":                   "fish has no such choice",
		least + "&field5=0&field5=1&field5=2": "fish takes at most 2 of its choices",
	} {
		values, _ := url.ParseQuery(inputs)
		got, err := form.Fill(form.Fields(schema), values)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s gave %s, want %s", inputs, got, want)
		}
	}
}

func TestSkeletonHasTheRequiredFields(t *testing.T) {
	if got, want := form.Skeleton(form.Fields(schema)), "{\n  \"name\": \"\",\n  \"pet\": \"p2\"\n}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMembersShowTextAsTextAndNumbersWhole(t *testing.T) {
	members := form.Members(`{"z":"a\nb","a":12345678901234567890}`)
	if len(members) != 2 || members[0].Text() != "a\nb" || members[1].Text() != "12345678901234567890" {
		t.Errorf("got %q", members)
	}
	if deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000); form.Indent(deep) != deep {
		t.Error("deep nesting was laid out")
	}
}

func FuzzFields(f *testing.F) {
	f.Add(schema, "field0=ab&field4=1&field5=0")
	f.Add(`{"properties":{"\"":{"type":7,"enum":[null],"items":{"oneOf":[{}]}}},"required":["\""]}`, "field0=0")
	f.Fuzz(func(t *testing.T, schema, inputs string) {
		fields := form.Fields(schema)
		if skeleton := form.Skeleton(fields); !json.Valid([]byte(skeleton)) {
			t.Errorf("the skeleton is %s", skeleton)
		}
		values, _ := url.ParseQuery(inputs)
		if filled, err := form.Fill(fields, values); err == nil && !json.Valid([]byte(filled)) {
			t.Errorf("the answer is %s", filled)
		}
	})
}
