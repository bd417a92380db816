package main

import (
	"maps"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"keelson.dev/keelson/internal/expect"
)

// A variable that is exported for one command reaches all. Give a flag that fails this test another name, or no
// variable, unless it means the same in each command.
func TestAVariableHasOneMeaningAndAimsNoDestruction(t *testing.T) {
	commands := map[string][]string{}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Annotations[noVariable] != nil {
				return
			}
			commands[flag.Name] = append(commands[flag.Name], command.Name())
			switch command.Name() {
			case "destroy", "reboot", "recover", "restore", "forget":
				t.Errorf("%s --%s has a variable", command.CommandPath(), flag.Name)
			}
		})
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(new(app).rootCommand())
	maps.DeleteFunc(commands, func(_ string, takers []string) bool { return len(takers) == 1 })
	for _, alike := range []string{
		"bastion", "drop-network-policy", "file", "kubernetes-version", "lines", "name", "new-cluster", "port", "user",
		"workers-only",
	} {
		delete(commands, alike)
	}
	expect.Same(t, map[string][]string{}, commands)
}
