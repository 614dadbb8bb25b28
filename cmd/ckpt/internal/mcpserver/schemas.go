package mcpserver

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// refParams take REFs, which a model often writes as numbers.
var refParams = []string{"ref", "refs", "from", "to"}

// inputSchema is an operation's, with a number allowed for a REF.
func inputSchema(params json.RawMessage) (*jsonschema.Schema, error) {
	schema := new(jsonschema.Schema)
	err := json.Unmarshal(params, schema)
	for _, name := range refParams {
		ref := schema.Properties[name]
		if ref == nil {
			continue
		}
		if ref.Items != nil {
			ref = ref.Items
		}
		ref.Type = ""
		ref.AnyOf = []*jsonschema.Schema{{Type: "string"}, {Type: "integer"}}
	}
	return schema, err
}

// arguments are a call's, with each value as it came.
type arguments map[string]json.RawMessage

// quoteRefs makes a string of each REF that is a number.
func (args arguments) quoteRefs() {
	for _, name := range refParams {
		var list []json.RawMessage
		if json.Unmarshal(args[name], &list) == nil && list != nil {
			for i := range list {
				list[i] = quoteNumber(list[i])
			}
			args[name], _ = json.Marshal(list) // each is valid, as it was read
		} else if value, given := args[name]; given {
			args[name] = quoteNumber(value)
		}
	}
}

func quoteNumber(value json.RawMessage) json.RawMessage {
	if len(bytes.Trim(value, "0123456789")) > 0 {
		return value
	}
	return slices.Concat([]byte(`"`), value, []byte(`"`))
}

// listNames are the fields that take a result which is a list, since that of a tool must be an object.
var listNames = []string{"checkpoints", "turns"}

func (args arguments) listName() string {
	if string(args["turns"]) == "true" {
		return listNames[1]
	}
	return listNames[0]
}

// outputSchema is that of an operation's result, as bound returns it.
func outputSchema(result json.RawMessage) (*jsonschema.Schema, error) {
	schema := new(jsonschema.Schema)
	if err := json.Unmarshal(result, schema); err != nil {
		return nil, err
	}
	if schema.Type != "object" {
		lists := schema.AnyOf
		if lists == nil {
			lists = []*jsonschema.Schema{schema}
		}
		schema = &jsonschema.Schema{Type: "object", Properties: make(map[string]*jsonschema.Schema)}
		for i, list := range lists {
			schema.Properties[listNames[i]] = list
		}
	}
	schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool { return name == exactContent })
	schema.Properties["truncated"] = &jsonschema.Schema{
		Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "integer"},
		Description: "the true length of each list or content that was cut",
	}
	return schema, nil
}
