package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	named := func(words string) {
		if !regexp.MustCompile("`" + words + "[ `]").Match(manual) {
			t.Errorf("docs/commands.md does not name `%s`", words)
		}
	}
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if !command.HasSubCommands() {
			named(strings.TrimPrefix(command.CommandPath(), "keelson "))
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { named("([a-z ]+ )?--" + flag.Name) })
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(new(app).rootCommand())
}
