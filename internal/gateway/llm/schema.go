package llm

import "encoding/json"

// ObjectSchema returns a tool's schema as every provider accepts it: an object
// with properties, and no alternatives at its root. The properties of those
// alternatives are kept; the tool server still validates against the original.
func ObjectSchema(text string) string {
	type object = map[string]json.RawMessage
	var root, properties object
	if json.Unmarshal([]byte(text), &root) != nil || root == nil {
		root = object{}
	}
	changed := json.Unmarshal(root["properties"], &properties) != nil || properties == nil || string(root["type"]) != `"object"`
	if properties == nil {
		properties = object{}
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "enum"} {
		raw, ok := root[keyword]
		if !ok {
			continue
		}
		var branches []struct{ Properties object }
		_ = json.Unmarshal(raw, &branches) // a branch of another shape has no properties to keep
		for _, branch := range branches {
			for name, schema := range branch.Properties {
				if _, ok := properties[name]; !ok {
					properties[name] = schema
				}
			}
		}
		delete(root, keyword)
		changed = true
	}
	if !changed {
		return text
	}
	// Values that were parsed as JSON always encode.
	root["type"] = json.RawMessage(`"object"`)
	root["properties"], _ = json.Marshal(properties)
	fixed, _ := json.Marshal(root)
	return string(fixed)
}
