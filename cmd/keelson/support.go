package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
)

// supportResult is what `support-bundle` prints.
type supportResult struct {
	File    string              `json:"file"`
	Missing []reconcile.Missing `json:"missing"`
}

func (a *app) supportCommand() *cobra.Command {
	options := reconcile.SupportOptions{Version: thisBuild().String()}
	command := &cobra.Command{
		Use: "support-bundle [FILE]", Short: "Write an archive for a bug report, with no secret", Args: takes(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			options.Dir = "keelson-support-" + time.Now().UTC().Format("20060102T150405Z")
			file := append(args, options.Dir+".tar.gz")[0]
			if options.Lines < 0 {
				return usagef("--lines cannot be negative")
			}
			if _, shown := terminal(a.out); shown && file == "-" {
				return usagef("an archive is not for a terminal; name a file, or redirect standard output")
			}
			if _, err := os.Lstat(file); err == nil && file != "-" {
				return fmt.Errorf("%w: %s exists; name another file", errRefused, file)
			}
			return a.with(func(r *reconcile.Reconciler) error {
				var archive bytes.Buffer
				missing, err := r.SupportBundle(command.Context(), options, &archive)
				if err != nil {
					return err
				}
				return a.deliverBundle(archive.Bytes(), supportResult{file, missing})
			})
		},
	}
	set := command.Flags()
	set.IntVarP(&options.Lines, "lines", "n", 500, "how many of the newest lines to take of each journal")
	set.BoolVar(&options.AllWorkers, "all", false, "take the journals of every worker of a large cluster")
	withoutVariable(set, "all")
	return command
}

func (a *app) deliverBundle(archive []byte, result supportResult) error {
	if result.File == "-" {
		for _, item := range result.Missing {
			notef(a.errOut, "keelson: the archive lacks %s: %s", item.What, item.Why)
		}
		_, err := a.out.Write(archive)
		return err
	}
	if err := writeNew(result.File, archive, 0o600); err != nil {
		return fmt.Errorf("write the archive: %w", err)
	}
	return show(a, result, func(page *page) {
		const most = 10
		var rows [][]string
		for _, item := range result.Missing[:min(most, len(result.Missing))] {
			rows = append(rows, []string{item.What + ":", item.Why})
		}
		page.linef("Wrote %s. Secrets are masked; it does name hosts, addresses, people and workloads.", result.File)
		page.section("It lacks:", rows)
		if more := len(result.Missing) - most; more > 0 {
			page.linef("  and %d more, which its missing.txt lists", more)
		}
	})
}

// writeNew replaces no file, and leaves none that is cut short.
func writeNew(name string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
