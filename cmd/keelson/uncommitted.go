package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/quote"
)

// noteUncommitted speaks up when a command is about to pass over an edit in the current directory.
// Whoever names a repository, a ref or a file has said what they mean.
func (a *app) noteUncommitted(command *cobra.Command) {
	given := func(name string) string {
		if flag := command.Flag(name); flag != nil {
			return flag.Value.String()
		}
		return ""
	}
	if !slices.Contains([]string{"check", "plan", "reconcile", "stage", "trust"}, command.Name()) ||
		given("repo")+given("ref")+given("file") != "" || given("log-format") == "json" {
		return
	}
	path := a.flags.options.Path
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	edited, err := input.ReadFile(path, input.Document)
	// git may change line ends at checkout.
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	if err != nil || bytes.Equal(unix(edited), unix(committed(command, path))) {
		return
	}
	remedy := "commit it"
	if command.Flag("file") != nil {
		remedy += ", or give --file " + quote.Shell(path)
	}
	fmt.Fprintf(a.errOut, "keelson: %s is not committed as it stands, and `%s` reads the commit; %s\n",
		path, command.Name(), remedy)
}

// committed is the file at the current directory's HEAD. The command itself reports why there is none.
func committed(command *cobra.Command, path string) (text []byte) {
	if source, err := git.Open(git.Options{Repo: "."}); err == nil {
		if head, err := source.Head(command.Context()); err == nil {
			text, _ = fs.ReadFile(head.FS(), filepath.ToSlash(filepath.Clean(path)))
		}
	}
	return text
}
