package main

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
)

type verdict struct {
	Valid    bool        `json:"valid"`
	Errors   spec.Errors `json:"errors"`
	Warnings []string    `json:"warnings"`
}

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate FILE", Short: "Check a cluster file, with no network", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := checkFile(args[0]); err != nil {
				return a.reject(args[0], err)
			}
			cluster, err := reconcile.Validate(args[0])
			if err != nil {
				return a.reject(args[0], err)
			}
			warnings := cluster.WarningsOn(time.Now())
			return show(a, verdict{Valid: true, Errors: spec.Errors{}, Warnings: warnings}, func(page *page) {
				page.linef("%s is valid: cluster %s, %s.", args[0], cluster.Name, count(len(cluster.Hosts), "host"))
				page.warnings(warnings)
			})
		},
	}
}

func (a *app) reject(file string, err error) error {
	if !a.flags.json() {
		return err
	}
	problems := spec.Errors{{File: file, Message: err.Error()}}
	errors.As(err, &problems)
	return errors.Join(show(a, verdict{Errors: problems, Warnings: []string{}}, nil), exitUsage)
}

// checkFile words the commonest slips in naming a cluster file.
func checkFile(name string) error {
	problem := spec.Error{File: name}
	switch info, err := os.Stat(name); {
	case errors.Is(err, fs.ErrNotExist):
		problem.Message, problem.Remedy = "there is no such file", "check the path"
	case err == nil && info.IsDir():
		problem.Message, problem.Remedy = "this is a directory", "name the cluster file in it"
	default:
		return nil
	}
	return &bundle.InvalidError{Err: spec.Errors{problem}}
}
