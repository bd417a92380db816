package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

func TestWhatInitWritesPassesThePrintedSchema(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	command := exec.CommandContext(t.Context(), "sh", "-ec",
		"keelson schema >schema.json; keelson init --user ops --port 2222 --bastion gate 198.51.100.11 "+
			"no=web.example.com")
	command.Dir = dir
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	schema, err := jsonschema.NewCompiler().Compile(dir + "/schema.json")
	if err != nil {
		t.Fatal(err)
	}
	written := firstFileIn(t, dir)
	for text, valid := range map[string]bool{written: true, strings.ReplaceAll(written, "roles:", "role:"): false} {
		var tree any
		if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(tree); valid != (err == nil) {
			t.Errorf("got %v for:\n%s", err, text)
		}
	}
}
