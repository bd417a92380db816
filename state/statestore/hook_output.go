package statestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// A hook may print a secret, so what the hooks of a pass printed is a secret of its own.
// It is named for the start of the pass, since a move or a restore renumbers the history.
const (
	hookOutputPrefix = "hook-output-"
	hookOutputFormat = 1
)

type storedHookOutput struct {
	header
	// Steps has the output of each hook of each step, in the order of the pass.
	Steps [][]string `json:"steps"`
}

func hookOutputName(pass state.Pass) string {
	return hookOutputPrefix + pass.Started.UTC().Format("20060102T150405.000000000Z")
}

// WithHookOutput returns a pass of the history with what its hooks printed.
// Without a key to that, it returns the pass as it is, and ErrNoKey.
func (s *Store) WithHookOutput(pass state.Pass) (state.Pass, error) {
	if !slices.ContainsFunc(pass.Steps, func(step state.StepResult) bool { return len(step.Hooks) > 0 }) {
		return pass, nil
	}
	name := hookOutputName(pass)
	data, err := s.secret(name)
	if errors.Is(err, fs.ErrNotExist) {
		return pass, nil
	}
	if err != nil {
		return pass, err
	}
	file := s.backend.locate(path.Join(secretsDir, name))
	if err := versioned.Check(file, data, hookOutputFormat); err != nil {
		return pass, err
	}
	var stored storedHookOutput
	fits := func(outputs []string, step state.StepResult) bool { return len(outputs) == len(step.Hooks) }
	// The decoder's own errors may quote the text.
	if decodeStrictly(data, &stored) != nil || !slices.EqualFunc(stored.Steps, pass.Steps, fits) {
		return pass, fmt.Errorf("%s cannot be read; delete it, the state does not depend on it", file)
	}
	pass.Steps = slices.Clone(pass.Steps)
	for i, outputs := range stored.Steps {
		hooks := slices.Clone(pass.Steps[i].Hooks)
		for j, output := range outputs {
			hooks[j].Output = output
		}
		pass.Steps[i].Hooks = hooks
	}
	return pass, nil
}

// sealHookOutput gives the edits that store what a pass's hooks printed, if anything. The caller holds w.writing.
func (w *Writer) sealHookOutput(pass state.Pass) ([]edit, error) {
	stored, printed := storedHookOutput{header: header{hookOutputFormat}}, false
	for _, step := range pass.Steps {
		outputs := []string{}
		for _, hook := range step.Hooks {
			outputs = append(outputs, hook.Output)
			printed = printed || hook.Output != ""
		}
		stored.Steps = append(stored.Steps, outputs)
	}
	if !printed {
		return nil, nil
	}
	if !w.exists {
		// An empty state must not take the place of a damaged one.
		if err := w.refusal(); err != nil {
			return nil, err
		}
		if err := w.create(); err != nil {
			return nil, err
		}
	}
	ring, made, err := w.store.keyringToWrite()
	if err == nil && made != nil {
		err = w.lease.apply(made...)
	}
	if err != nil {
		return nil, err
	}
	// Strings always encode.
	data, _ := json.Marshal(stored)
	sealed, err := ring.seal(data)
	if err != nil {
		return nil, err
	}
	return []edit{{path.Join(secretsDir, hookOutputName(pass)), sealed}}, nil
}

// pruneHookOutput removes the output of a pass that leaves the history, and of older ones, whose own
// records may have been unreadable or deleted. It keeps what is newer than the pass that is being recorded,
// in case the clock has been put back.
func (s *Store) pruneHookOutput(leaving uint64, newest state.Pass) (edits []edit) {
	// What cannot be read or listed now goes with a later pass.
	pass, _ := readRecord[state.Pass](s.backend, historyFile(leaving))
	if pass == nil {
		return nil
	}
	names, _ := s.backend.list(secretsDir)
	own := hookOutputName(*pass)
	for _, name := range names {
		older := strings.HasPrefix(name, hookOutputPrefix) && name < own && own < hookOutputName(newest)
		if name == own || older {
			edits = append(edits, edit{name: path.Join(secretsDir, name)})
		}
	}
	return edits
}
