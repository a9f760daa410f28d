package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Entries are the YAML file's "sources" as they were written, each as JSON.
type Entries map[string]json.RawMessage

// Sources returns the section that reads them. An entry has the keys of an MCP file's, in
// snake_case or camelCase. One that is unknown is refused, since it may have been meant to restrict.
func Sources(target *Entries) Section {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
			return fmt.Errorf("line %d: sources must map each source's name to its settings", node.Line)
		}
		if len(node.Content) > 2*MaxMCPServers {
			return fmt.Errorf("line %d: there are more sources than the limit of %d", node.Line, MaxMCPServers)
		}
		*target = Entries{}
		for pair := range slices.Chunk(node.Content, 2) {
			name := pair[0].Value
			if (*target)[name] != nil {
				return fmt.Errorf("line %d: the source %s is set twice", pair[0].Line, name)
			}
			text, err := YAMLToJSON(pair[1])
			if err == nil {
				(*target)[name], err = respell(text, reflect.TypeFor[mcpEntry]())
			}
			if err != nil {
				return fmt.Errorf("line %d: sources.%s: %w", pair[0].Line, name, err)
			}
		}
		return nil
	}
}

// respell gives an object's keys the spelling of the struct's fields.
func respell(text json.RawMessage, t reflect.Type) (json.RawMessage, error) {
	var written map[string]json.RawMessage
	if json.Unmarshal(text, &written) != nil {
		return nil, errors.New("expected keys with values")
	}
	plain := func(key string) string { return strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(key)) }
	fields, spelled := map[string]reflect.StructField{}, map[string]json.RawMessage{}
	for field := range t.Fields() {
		fields[plain(jsonName(field))] = field
	}
	for key, value := range written {
		field, known := fields[plain(key)]
		if !known {
			return nil, fmt.Errorf("unknown key %q", key)
		}
		inner := field.Type
		if field.Name == "TLS" && bytes.HasPrefix(value, []byte("{")) {
			inner = reflect.TypeFor[TLS]()
		}
		if inner.Kind() == reflect.Struct {
			var err error
			if value, err = respell(value, inner); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
		}
		spelled[jsonName(field)] = value
	}
	return json.Marshal(spelled)
}

func jsonName(field reflect.StructField) string {
	if name := field.Tag.Get("json"); name != "" {
		return name
	}
	return strings.ToLower(field.Name)
}

// Expand returns the sources of the YAML file at path. An entry that cannot be used only disables itself.
func (entries Entries) Expand(path string, vars Variables) (sources []Source) {
	for name, raw := range entries {
		s := readEntry(name, raw, expander{Variables: vars, dir: filepath.Dir(path), pluginRoot: PluginRoot(path)})
		if s.Problem != "" {
			s.Disabled, s.Problem = true, path+": "+s.Problem
		}
		sources = append(sources, s)
	}
	return sources
}

// service reads the entry of an OpenAPI or gRPC source.
func (e *mcpEntry) service(to *Endpoint, x *expander) (err error) {
	file := func(name string) string {
		if name = x.path(name); name == "" || filepath.IsAbs(name) || IsWebAddress(name) {
			return name
		}
		return filepath.Join(x.dir, name)
	}
	switch to.Transport = OpenAPI; {
	case e.Command != "" || e.OpenAPI != "" && e.GRPC != "" || e.GRPC != "" && e.URL != "":
		return errors.New(`the entry must be one of "openapi" (with a "url"), "grpc" and "command"`)
	case e.HeadersHelper != "":
		return errors.New(`"headersHelper" is for MCP servers; use "headers" or "oauth"`)
	case e.GRPC != "":
		to.Transport, to.URL, to.Description = GRPC, x.address(e.GRPC), file(e.Descriptors)
		if strings.HasPrefix(to.URL, "http://") || strings.HasPrefix(to.URL, "https://") {
			err = errors.New(`"grpc" must be HOST:PORT, with "tls" beside it if the service has TLS`)
		}
	default:
		to.URL, to.Description, to.Security = x.address(e.URL), file(e.OpenAPI), x.credentials(e.Security)
		to.HeaderNames = slices.Sorted(maps.Keys(e.Headers))
		if to.URL != "" {
			err = checkWebAddress("url", to.URL)
		}
	}
	if text := string(e.TLS); text != "" && text != "false" {
		var files TLS
		if text != "true" && json.Unmarshal(e.TLS, &files) != nil {
			return errors.New("tls: expected true, or the keys ca, cert, key and server_name")
		}
		to.TLS = &TLS{CA: file(files.CA), Cert: file(files.Cert), Key: file(files.Key), ServerName: x.text(files.ServerName)}
	}
	return errors.Join(err, e.credentials(to, x))
}
