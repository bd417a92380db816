package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/spec"
)

type verdict struct {
	Valid    bool        `json:"valid"`
	Errors   spec.Errors `json:"errors"`
	Warnings []string    `json:"warnings"`
	// NotChecked is what needs a key or a chart that this machine lacks.
	NotChecked []reconcile.NotChecked `json:"notChecked"`
}

// fileVerdict is one of several files' verdicts.
type fileVerdict struct {
	File string `json:"file"`
	verdict
	// BaseOf has the given files that extend this one, if it is no cluster itself. It is judged through them.
	BaseOf []string `json:"baseOf,omitempty"`
	// cluster is set for a valid cluster, and err for a file that is not valid.
	cluster *spec.Cluster
	err     error
}

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate FILE...", Short: "Check cluster files, with no network", Args: takes(1, math.MaxInt),
		RunE: func(command *cobra.Command, args []string) error {
			identities, err := a.flags.ageIdentities()
			if err != nil {
				return err
			}
			options := reconcile.Options{Artifacts: a.flags.options.Artifacts, AgeIdentities: identities}
			files := expandPatterns(args)
			verdicts := make([]fileVerdict, len(files))
			for i, file := range files {
				verdicts[i] = validate(command.Context(), file, options)
			}
			if len(args) == 1 && files[0] == args[0] {
				return a.showVerdict(verdicts[0])
			}
			judgeBases(verdicts)
			compareClusters(verdicts)
			return a.showVerdicts(verdicts)
		},
	}
}

// expandPatterns does the shell's work for a pattern in quotes. One that matches nothing stays, to be reported.
func expandPatterns(args []string) (files []string) {
	listed := map[string]bool{}
	for _, arg := range args {
		matches, _ := filepath.Glob(arg)
		if _, err := os.Lstat(arg); err == nil || len(matches) == 0 {
			matches = []string{arg}
		}
		for _, file := range matches {
			if name := absolute(file); !listed[name] {
				listed[name] = true
				files = append(files, file)
			}
		}
	}
	return files
}

func validate(ctx context.Context, file string, options reconcile.Options) fileVerdict {
	if err := checkFile(file); err != nil {
		return rejection(file, err)
	}
	checked, err := reconcile.Validate(ctx, file, options)
	if err != nil {
		return rejection(file, err)
	}
	return fileVerdict{File: file, cluster: checked.Cluster, verdict: verdict{
		Valid: true, Errors: spec.Errors{}, Warnings: checked.Cluster.WarningsOn(time.Now()),
		NotChecked: checked.NotChecked,
	}}
}

func rejection(file string, err error) fileVerdict {
	problems := spec.Errors{{File: file, Message: err.Error()}}
	errors.As(err, &problems)
	return fileVerdict{File: file, err: err, verdict: verdict{
		Errors: problems, Warnings: []string{}, NotChecked: []reconcile.NotChecked{},
	}}
}

func (a *app) reject(file string, err error) error { return a.showVerdict(rejection(file, err)) }

// judgeBases replaces the verdict on each file that lacks a name or hosts, and that another of the files extends.
// Such a file need not be a whole cluster, and is valid unless those that extend it have found a problem in it.
func judgeBases(verdicts []fileVerdict) {
	users := map[string][]fileVerdict{}
	for _, user := range verdicts {
		if !isRegular(user.File) || user.Errors.Partial() {
			continue
		}
		for _, base := range basesOnDisk(user.File, absolute(user.File)) {
			users[base] = append(users[base], user)
		}
	}
	for i := range verdicts {
		base, name := &verdicts[i], absolute(verdicts[i].File)
		if users[name] == nil || !base.Errors.Partial() {
			continue
		}
		base.Errors, base.err = spec.Errors{}, nil
		for _, user := range users[name] {
			base.BaseOf = append(base.BaseOf, user.File)
			for _, problem := range user.Errors {
				if absolute(problem.File) == name && !slices.Contains(base.Errors, problem) {
					base.Errors = append(base.Errors, problem)
				}
			}
		}
		base.Valid = len(base.Errors) == 0
	}
}

// compareClusters only warns, since the files need not be all that there are, or be run by one process.
func compareClusters(verdicts []fileVerdict) {
	files := make([]clusters.File, len(verdicts))
	for i, result := range verdicts {
		// This is the name that the usual patterns give.
		name := strings.TrimSuffix(filepath.Base(result.File), filepath.Ext(result.File))
		if name == "cluster" {
			name = filepath.Base(filepath.Dir(absolute(result.File)))
		}
		files[i] = clusters.File{Cluster: clusters.Cluster{Name: name, Path: result.File}, Spec: result.cluster}
	}
	findings := clusters.Compare(files)
	for i, file := range files {
		found := findings[file.Cluster]
		if found.After != nil {
			found.Warnings = append(found.Warnings, "among these files, "+found.After.Error())
		}
		verdicts[i].Warnings = append(verdicts[i].Warnings, found.Warnings...)
	}
}

func absolute(name string) string {
	// It fails only in a directory that is gone, from which no file can be read.
	name, _ = filepath.Abs(name)
	return name
}

func (a *app) showVerdict(result fileVerdict) error {
	switch {
	case result.Valid:
		return show(a, result.verdict, func(page *page) { page.verdict(result) })
	case a.flags.json():
		return errors.Join(show(a, result.verdict, nil), exitUsage)
	}
	return result.err
}

func (a *app) showVerdicts(verdicts []fileVerdict) error {
	var invalid error
	// A problem in a base is one of every cluster on it.
	said := map[string]bool{}
	for _, result := range verdicts {
		if !result.Valid {
			invalid = exitUsage
		}
		if result.err == nil || a.flags.json() {
			continue
		}
		for line := range strings.SplitSeq(result.err.Error(), "\n") {
			if !said[line] {
				said[line] = true
				fmt.Fprintln(a.errOut, quote.Printable(line))
			}
		}
	}
	return cmp.Or(show(a, verdicts, func(page *page) {
		for _, result := range verdicts {
			page.verdict(result)
		}
	}), invalid)
}

func (p *page) verdict(result fileVerdict) {
	switch {
	case !result.Valid:
		p.linef("%s is not valid.", result.File)
	case result.cluster == nil:
		p.linef("%s is a base, and was checked as part of %s.", result.File, strings.Join(result.BaseOf, ", "))
	default:
		p.linef("%s is valid: cluster %s, %s.",
			result.File, result.cluster.Name, phrase.Count(len(result.cluster.Hosts), "host"))
	}
	for _, part := range result.NotChecked {
		p.linef("Not checked: %s: %s", cmp.Or(part.File, "add-on "+part.Addon), part.Reason)
	}
	p.warnings(result.Warnings)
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
