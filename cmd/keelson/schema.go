package main

import (
	"io"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/spec"
)

const schemaHelp = `Print a JSON Schema of the cluster file, with which an editor completes keys and marks mistakes.

Save it beside the cluster file. Editors that use yaml-language-server find it by this first line:

    # yaml-language-server: $schema=cluster.schema.json`

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print a JSON Schema of the cluster file, for editors", Long: schemaHelp,
		Args:    takes(0, 0),
		Example: "  keelson schema > cluster.schema.json",
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.out, spec.Schema())
			return err
		},
	}
}
