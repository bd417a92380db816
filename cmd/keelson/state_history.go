package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

func (a *app) historyCommand() *cobra.Command {
	var steps bool
	command := &cobra.Command{
		Use: "history", Short: "List past passes, oldest first", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return a.with(func(r *reconcile.Reconciler) error { return a.showHistory(r.Store(), steps) })
		},
	}
	command.Flags().BoolVar(&steps, "steps", false, "also list each pass's steps, with the output of their hooks")
	return command
}

func (a *app) showHistory(store *statestore.Store, steps bool) error {
	history := store.History()
	if history.Empty() {
		if _, err := store.Read(); err != nil {
			return err
		}
	}
	var unread []error
	passes := history.All()
	if steps || a.flags.json() {
		passes = a.withHookOutput(store, passes, &unread)
	}
	var err error
	if a.flags.json() {
		err = writeJSONList(a.out, passes)
	} else {
		err = a.showText(func(page *page) { page.history(passes, steps) })
	}
	return cmp.Or(err, history.Err(), errors.Join(unread...))
}

// withHookOutput leaves it out, with a note, for those who may read the history and not the secrets.
func (a *app) withHookOutput(
	store *statestore.Store, passes iter.Seq[state.Pass], failures *[]error,
) iter.Seq[state.Pass] {
	return func(yield func(state.Pass) bool) {
		locked := false
		for pass := range passes {
			var err error
			if !locked {
				pass, err = store.WithHookOutput(pass)
			}
			if errors.Is(err, state.ErrNoKey) || errors.Is(err, fs.ErrPermission) {
				notef(a.errOut, "keelson: the output of hooks is left out: %v", err)
				locked, err = true, nil
			}
			*failures = append(*failures, err)
			if !yield(pass) {
				return
			}
		}
	}
}

// writeJSONList prints what show would print of the whole list.
func writeJSONList(out io.Writer, passes iter.Seq[state.Pass]) error {
	before, end := "[\n  ", "[]\n"
	for pass := range passes {
		var item strings.Builder
		encoder := newEncoder(&item)
		encoder.SetIndent("  ", "  ")
		if err := encoder.Encode(pass); err != nil {
			return err
		}
		if _, err := io.WriteString(out, before+strings.TrimSuffix(item.String(), "\n")); err != nil {
			return err
		}
		before, end = ",\n  ", "\n]\n"
	}
	_, err := io.WriteString(out, end)
	return err
}

// noteOn says what went wrong in a pass, and who was behind it.
func noteOn(pass state.Pass) string {
	trouble := firstLine(pass.Error)
	for _, refusal := range pass.Refusals {
		trouble += " " + refusal.Guard
	}
	notes := []string{strings.TrimSpace(trouble)}
	for _, request := range pass.Asked {
		notes = append(notes, request.String()+" by "+cmp.Or(request.By, "unknown"))
	}
	if pass.Author != "" && len(pass.Asked) == 0 {
		notes = append(notes, pass.Author+": "+pass.Subject)
	}
	if pass.ApprovedBy != "" {
		notes = append(notes, "approved by "+pass.ApprovedBy)
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

func (p *page) history(passes iter.Seq[state.Pass], steps bool) {
	rows := [][]string{{"STARTED", "COMMIT", "OUTCOME", "STEPS", "TOOK", "NOTE"}}
	var below page
	for pass := range passes {
		rows = append(rows, []string{
			stamp(pass.Started), fmt.Sprintf("%.12s", pass.Commit), string(pass.Outcome), fmt.Sprint(len(pass.Steps)),
			pass.Finished.Sub(pass.Started).Round(100 * time.Millisecond).String(), noteOn(pass),
		})
		var details page
		if steps {
			details.passDetails(pass)
		}
		if details.text.Len() > 0 {
			below.linef("\n%s\n%s", stamp(pass.Started), strings.TrimRight(details.text.String(), "\n"))
		}
	}
	p.table("", rows)
	p.text.Write(below.text.Bytes())
}

// passDetails prints a pass's steps, and each of its errors once and whole.
func (p *page) passDetails(pass state.Pass) {
	var once phrase.Once
	item := func(about, text string) { p.linef("  %s: %s", about, strings.ReplaceAll(text, "\n", "\n    ")) }
	if pass.Error != "" {
		item("error", once.Of(pass.Error))
	}
	for _, s := range pass.Steps {
		text := s.Reason
		if s.Error != "" {
			text = cmp.Or(once.Of(s.Error), "see above")
		}
		item(fmt.Sprintf("%s: %s: %s in %.1fs", cmp.Or(s.Host, "cluster"),
			strings.TrimSpace(s.Action+" "+string(s.Role)), s.Status, s.Seconds), text)
		for _, hook := range s.Hooks {
			p.linef("    %s hook %q: %s", hook.Event, hook.Name, cmp.Or(hook.Error, "done"))
			if hook.Output != "" {
				p.linef("%s", indented(indented(indented(hook.Output))))
			}
		}
	}
	for _, host := range pass.Hosts {
		if cause := once.Of(host.Cause); cause != "" {
			item(host.Name+": "+string(host.Result), cause)
		}
	}
	for _, held := range pass.Held {
		if reason := once.Of(held.Reason); reason != "" && held.Kind == string(diff.Failed) {
			item(cmp.Or(held.Host, "cluster")+": "+held.Work, reason)
		}
	}
	for _, refusal := range pass.Refusals {
		item("refused ("+refusal.Guard+")", refusal.Message)
	}
}
