// Package openapi makes the operations of an HTTP service into tools, from its
// OpenAPI 3.0, 3.1 or Swagger 2 description.
//
// A description is read as JSON text, so that key order and digits survive, and only
// as far as requests need it. References into other documents are never followed.
package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/toolyard/toolyard/internal/config"
)

const (
	// maxReferenceChain is how many references may lead to one another before a value.
	maxReferenceChain = 32
	// yamlMarks can each begin a value, for which the parser takes hundreds of bytes.
	// At 64 MiB, a description like GitHub's would have 2.5 million.
	yamlMarks    = ",:-?[{"
	maxYAMLMarks = 4_000_000
)

// document is a description while it is being read.
type document struct {
	root      gjson.Result
	isSwagger bool
	// children indexes the objects that references lead through, by their JSON pointers.
	children map[string]map[string]gjson.Result
	// unresolved holds the references that lead nowhere, or out of the document.
	unresolved map[string]bool
}

func parseDocument(text []byte) (*document, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if !json.Valid(text) {
		marks := 0
		for _, mark := range []byte(yamlMarks) {
			marks += bytes.Count(text, []byte{mark})
		}
		if marks > maxYAMLMarks {
			return nil, fmt.Errorf("it is not JSON, and YAML may have at most %d of the marks %s", maxYAMLMarks, yamlMarks)
		}
		var node yaml.Node
		err := yaml.Unmarshal(text, &node)
		if err == nil {
			text, err = config.YAMLToJSON(&node)
		}
		if err != nil {
			return nil, fmt.Errorf("it is neither JSON nor YAML: %w", err)
		}
	}
	d := &document{root: gjson.ParseBytes(text), children: map[string]map[string]gjson.Result{}, unresolved: map[string]bool{}}
	d.isSwagger = strings.HasPrefix(d.top("swagger").String(), "2")
	if !d.isSwagger && !strings.HasPrefix(d.top("openapi").String(), "3") {
		return nil, errors.New(`it has neither "openapi: 3.x" nor "swagger: 2.0", so it is no OpenAPI description`)
	}
	return d, nil
}

func (d *document) top(key string) gjson.Result { return d.child("#", d.root, key) }

func (d *document) child(pointer string, parent gjson.Result, key string) gjson.Result {
	if d.children[pointer] == nil {
		index := map[string]gjson.Result{}
		for name, value := range members(parent) {
			index[name] = value
		}
		d.children[pointer] = index
	}
	return d.children[pointer][key]
}

// lookup returns what a reference points to, which does not exist if that is nothing in this document.
func (d *document) lookup(ref string) (value gjson.Result) {
	if rest, local := strings.CutPrefix(ref, "#/"); local {
		pointer := "#"
		value = d.root
		for step := range strings.SplitSeq(rest, "/") {
			key, _ := url.PathUnescape(step) // a bad escape gives "", which leads nowhere
			key = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
			value, pointer = d.child(pointer, value, key), pointer+"/"+step
		}
	}
	if !value.Exists() {
		d.unresolved[ref] = true
	}
	return value
}

// resolve follows references until it has a value.
func (d *document) resolve(value gjson.Result) gjson.Result {
	for range maxReferenceChain {
		ref := value.Get("$ref")
		if ref.Type != gjson.String {
			return value
		}
		value = d.lookup(ref.Str)
	}
	return gjson.Result{}
}

// server returns the address that a list of servers begins with. It may be relative, or empty.
func server(servers gjson.Result) string {
	first := servers.Get("0")
	address := first.Get("url").Str
	for name, variable := range members(first.Get("variables")) {
		address = strings.ReplaceAll(address, "{"+name+"}", variable.Get("default").String())
	}
	return strings.Clone(address)
}

func (d *document) server() string {
	if !d.isSwagger {
		return server(d.top("servers"))
	}
	host, base := d.top("host").Str, d.top("basePath").Str
	if host == "" {
		return strings.Clone(base)
	}
	if schemes := d.top("schemes"); schemes.Exists() && !strings.Contains(schemes.Raw, `"https"`) {
		return "http://" + host + base
	}
	return "https://" + host + base
}

// members yields an object's keys and values in order, or an array's positions and items.
func members(value gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if value.Type != gjson.JSON {
			return
		}
		value.ForEach(func(key, member gjson.Result) bool {
			if key.Type == gjson.Number {
				return yield(strconv.Itoa(int(key.Num)), member)
			}
			return yield(key.Str, member)
		})
	}
}

func quote(text string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(out.String(), "\n")
}
