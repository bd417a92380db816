package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
)

const initHelp = `Write a first cluster file, from flags or, with no HOST, from questions on a terminal.

A HOST is [NAME=]ADDRESS[:ROLE,...]. The roles are etcd, controlplane, worker and loadbalancer.
A host without roles is a worker. Unless you give etcd or controlplane to a host, the first three
without roles get those too, or the first alone where there are fewer.

The file is --path, from the current directory. One that exists is replaced only if you agree, or with --yes.`

const initExamples = `  keelson init --user ops 198.51.100.11 198.51.100.12 198.51.100.13
  keelson init --name prod cp-1=198.51.100.11:etcd,controlplane web-1=web-1.example.com`

// initResult is what init has written, and the commands that make a cluster of it.
type initResult struct {
	File     string      `json:"file"`
	Cluster  string      `json:"cluster"`
	Hosts    []draftHost `json:"hosts"`
	Warnings []string    `json:"warnings"`
	Next     []string    `json:"next"`
}

func (a *app) initCommand() *cobra.Command {
	var file draft
	command := &cobra.Command{
		Use: "init [HOST...]", Short: "Write a first cluster file", Long: initHelp, Example: initExamples,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return a.writeFirstFile(command, file, args)
		},
	}
	set := command.Flags()
	set.StringVar(&file.Name, "name", "main", "the cluster's `name`, which cannot change later")
	set.StringVar(&file.Version, "kubernetes-version", spec.DefaultKubernetesVersion().String(),
		"the `release` of Kubernetes")
	set.StringVar(&file.User, "user", "",
		"the SSH `user`, who has sudo on the hosts (default: from ~/.ssh/config, else your own)")
	set.StringVar(&file.Port, "port", "", "the SSH `port` (default: from ~/.ssh/config, else 22)")
	set.StringVar(&file.Bastion, "bastion", "", "a jump `host`, as [USER@]HOST[:PORT]")
	return command
}

func (a *app) writeFirstFile(command *cobra.Command, file draft, args []string) error {
	ctx := command.Context()
	path := fromHome(a.flags.options.Path)
	questions := a.newInterview()
	if len(args) == 0 && questions == nil {
		return usagef(
			"there is no terminal to ask at; name the hosts, as in `keelson init --user ops ADDRESS ADDRESS ADDRESS`")
	}
	if err := file.setHosts(args); err != nil {
		return usageError{err}
	}
	if err := file.check(len(args) > 0); err != nil {
		return usageError{err}
	}
	replace, err := a.mayReplace(ctx, questions, path)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		if err := questions.complete(ctx, &file, command.Flags().Changed); err != nil {
			return err
		}
	}
	text, cluster, err := file.render()
	if err != nil {
		return err
	}
	if err := saveFirstFile(path, text, replace); err != nil {
		return err
	}
	result := initResult{path, cluster.Name, file.Hosts, cluster.WarningsOn(time.Now()), nextCommands(path)}
	return show(a, result, result.write)
}

// mayReplace reports whether the file exists, and fails unless it may then go.
func (a *app) mayReplace(ctx context.Context, questions *interview, path string) (bool, error) {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist) && filepath.Base(path) != "." && !strings.HasSuffix(path, "/"):
		return false, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return false, err
	case err != nil || !info.Mode().IsRegular():
		return false, usagef("%q is not a plain file; name one with --path", path)
	case a.flags.yes:
		return true, nil
	case questions == nil:
		return false, fmt.Errorf("%w: %s exists; give --yes to replace it, or name another file with --path",
			errDeclined, path)
	}
	return true, questions.agree(ctx, path+" exists. Replace it?")
}

func saveFirstFile(path string, text []byte, replace bool) error {
	if replace {
		return renameio.WriteFile(path, text, 0o644)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	// A file may have appeared while the questions were open.
	return writeNew(path, text, 0o644)
}

// nextCommands work as they stand, from the current directory.
func nextCommands(path string) (commands []string) {
	here, _ := filepath.Abs(".")
	file, _ := filepath.Abs(path)
	top, found := checkoutAround(filepath.Dir(file))
	if !found && filepath.IsLocal(relativeTo(here, file)) {
		top = here
	}
	inside, where := relativeTo(top, file), ""
	if top != here {
		commands = append(commands, "cd "+quote.Shell(top))
	}
	if !found {
		commands = append(commands, "git init")
	}
	if inside != "cluster.yaml" {
		where = " --path " + quote.Shell(inside)
	}
	return append(commands,
		"git add "+quote.Shell(inside), `git commit -m "Create the cluster"`,
		"keelson trust"+where, "keelson check"+where, "keelson plan"+where, "keelson reconcile --once"+where)
}

// checkoutAround finds the top of the git checkout that holds a directory, and otherwise gives the directory.
func checkoutAround(directory string) (top string, found bool) {
	for top = directory; top != filepath.Dir(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top, true
		}
	}
	return directory, false
}

func relativeTo(directory, path string) string {
	if relative, err := filepath.Rel(directory, path); err == nil {
		return relative
	}
	return path
}

func (r initResult) write(page *page) {
	page.linef("Wrote %s: cluster %s, %s.", r.File, r.Cluster, phrase.Count(len(r.Hosts), "host"))
	var rows [][]string
	for _, host := range r.Hosts {
		rows = append(rows, []string{host.Name, host.Address, roleList(host.Roles)})
	}
	page.section("", rows)
	page.warnings(r.Warnings)
	page.linef("\nTo create it:")
	for _, command := range r.Next {
		page.linef("  %s", command)
	}
}
