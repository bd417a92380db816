package spec

import _ "embed"

//go:embed cluster.schema.json
var schema string

// Schema is a JSON Schema of the cluster file, for editors. It passes every
// file that Parse accepts, and knows only some of the reasons to refuse one.
func Schema() string { return schema }
