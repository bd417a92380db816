package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/loader"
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
	typed := strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
	if !slices.Contains([]string{"adopt", "adopt finish", "check", "plan", "reconcile", "stage", "trust"}, typed) ||
		given("repo")+given("ref")+given("file") != "" || given("log-format") == "json" ||
		a.flags.untrusted != nil {
		return
	}
	files, remedy := []string{a.flags.options.Path}, "commit it"
	if a.flags.several() {
		// The command itself reports a pattern that is wrong.
		files, _ = fs.Glob(os.DirFS(cmp.Or(a.flags.checkout.top, ".")), filepath.Clean(files[0]))
	} else if command.Flag("file") != nil {
		remedy += ", or give --file " + quote.Shell(a.flags.checkout.fromHere(files[0]))
	}
	var names []string
	for _, name := range files {
		if path := a.flags.checkout.fromHere(name); isRegular(path) {
			names = append(append(names, name), basesOnDisk(path, name)...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if a.isEdited(command.Context(), name) {
			fmt.Fprintf(a.errOut, "keelson: %s is not committed as it stands, and `%s` reads the commit; %s\n",
				quote.Printable(a.flags.checkout.fromHere(name)), typed, remedy)
		}
	}
}

// basesOnDisk names the bases of a file from the top of the repository, where the file itself has this name.
func basesOnDisk(file, name string) (names []string) {
	found, err := loader.OnDisk(file)
	if err != nil {
		return nil
	}
	for _, base := range found.Bases() {
		names = append(names, filepath.Join(filepath.Dir(name), relativeTo(filepath.Dir("/"+found.Name), "/"+base)))
	}
	return names
}

// isEdited reports whether a file, named from the top, is known to differ from HEAD's.
func (a *app) isEdited(ctx context.Context, name string) bool {
	path := a.flags.checkout.fromHere(name)
	if !isRegular(path) {
		return false
	}
	edited, err := input.ReadFile(path, input.Document)
	committed, known := a.committed(ctx, name)
	// git may change line ends at checkout.
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return err == nil && known && !bytes.Equal(unix(edited), unix(committed))
}

// committed is a file at HEAD. That is not known where the repository cannot be read, which the
// command itself reports.
func (a *app) committed(ctx context.Context, name string) (text []byte, known bool) {
	head, err := a.flags.checkout.head(ctx)
	if err != nil {
		return nil, errors.Is(err, git.ErrNoRepository) || errors.Is(err, git.ErrUnknownRevision)
	}
	text, err = fs.ReadFile(head.FS(), filepath.ToSlash(filepath.Clean(name)))
	return text, err == nil || errors.Is(err, fs.ErrNotExist)
}
