package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

// isCommand reports whether one of these runs. The lists name exceptions, so a new command gets every check.
func (a *app) isCommand(names ...string) bool {
	return slices.Contains(names, strings.TrimPrefix(a.command.CommandPath(), "keelson "))
}

// checkState refuses a damaged state, and one of another cluster than the command was pointed at.
func (a *app) checkState(r *reconcile.Reconciler) error {
	if a.flags.options.State == os.DevNull {
		return nil
	}
	current, err := r.CheckState()
	if errors.Is(err, state.ErrNoState) {
		return refuseStates(a.command.Context(), r.Store())
	}
	// The first three report damage in their results. The others are the way out of it.
	if err != nil && !a.isCommand("reconcile", "plan", "support-bundle", "state recover", "trust") {
		return err
	}
	if current == nil {
		return nil
	}
	return r.CheckSameCluster(a.command.Context(), current)
}

// runByKubectl is for a command whose directory and environment are anyone's, so that only its state counts.
func (a *app) runByKubectl() bool { return a.command.Flags().Changed("credential") }

// expected finds the cluster file that the flags or the current directory point at.
func (a *app) expected() reconcile.Expected {
	if a.runByKubectl() {
		return reconcile.Expected{}
	}
	options := a.flags.options
	expected := reconcile.Expected{
		Path:  options.Path,
		Named: a.command.Flags().Changed("path"),
		Proposed: a.isCommand("plan", "reconcile", "stage", "trust", "approve", "snapshot restore", "adopt",
			"adopt finish"),
	}
	if !expected.Proposed {
		expected.Unchecked = func(err error) {
			notef(a.errOut, "keelson: going by the state alone, which may be another cluster's: %v", err)
		}
	}
	if flag := a.command.Flags().Lookup("file"); flag != nil && flag.Value.String() != "" {
		// A pipe can be read only once, and the command needs it.
		if !isRegular(flag.Value.String()) {
			return reconcile.Expected{}
		}
		expected.File, expected.Path = flag.Value.String(), ""
		return expected
	}
	if options.Repo != "" {
		return expected
	}
	file := a.flags.checkout.fromHere(options.Path)
	onDisk := options.Ref == "" && isRegular(file)
	// In a subdirectory, the default may have been found at HEAD alone.
	if !onDisk && !expected.Named && options.Ref == "" && !a.flags.checkout.inSubdirectory() {
		return reconcile.Expected{}
	}
	expected.Repo = a.flags.checkout.top
	if onDisk {
		expected.File = file
	}
	if onDisk && filepath.IsAbs(file) {
		expected.Path = relativeTo(expected.Repo, file)
	}
	return expected
}

func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
