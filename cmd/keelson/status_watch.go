package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// How often a watch reads the state. A git server is asked less often than a directory.
const directoryPoll, branchPoll = 500 * time.Millisecond, 3 * time.Second

// reading is a status, or why there is none.
type reading struct {
	reconcile.Status
	err error
}

// watchStatus outlasts an outage, and a state that is yet to be created. With --exit-code, it ends as the last status
// would.
func (a *app) watchStatus(ctx context.Context, store *statestore.Store, f statusFlags) error {
	view, poll := a.statusView(f.all), directoryPoll
	if store.Branch() != "" {
		poll = branchPoll
	}
	last := reading{err: context.Canceled}
	for next := time.After(0); ; {
		// A read cannot be interrupted, and a server that hangs must not make Ctrl-C wait.
		read := make(chan reading, 1)
		go func() {
			<-next
			s, err := f.read(store)
			read <- reading{s, err}
		}()
		select {
		case last = <-read:
		case <-ctx.Done():
			if last.err != nil && f.exitCode {
				return exitFailed
			}
			return f.exit(last.Status)
		}
		if last.err != nil && !errors.Is(last.err, state.ErrUnreachable) && !errors.Is(last.err, state.ErrNoState) {
			return last.err
		}
		if err := view.show(last, time.Now()); err != nil {
			return err
		}
		next = time.After(poll)
	}
}

// statusView shows one reading after another.
type statusView interface {
	show(reading, time.Time) error
}

func (a *app) statusView(all bool) statusView {
	file, live := terminal(a.out)
	if !live || a.flags.json() || os.Getenv("TERM") == "dumb" {
		return &statusStream{out: a.out, errOut: a.errOut, json: a.flags.json(), all: all}
	}
	return &statusScreen{out: a.out, all: all, size: func() (int, int) { return terminalSize(file) }}
}

// statusScreen redraws a terminal.
type statusScreen struct {
	out  io.Writer
	all  bool
	size func() (columns, rows int)
	// known is the last status that could be read. It stays on the screen in an outage.
	known *reconcile.Status
	drawn bool
}

func (v *statusScreen) show(r reading, now time.Time) error {
	var p page
	if r.err == nil {
		v.known = &r.Status
	} else {
		p.linef("keelson: %v\n", r.err)
	}
	if v.known != nil {
		statusText{&p, *v.known, now, v.all}.write()
	}
	columns, rows := v.size()
	var lines []string
	for line := range strings.Lines(quote.Printable(strings.ReplaceAll(p.text.String(), "\t", " "))) {
		runes := []rune(strings.TrimSuffix(line, "\n"))
		for width := max(1, columns-1); len(runes) > width; runes = runes[width:] {
			lines = append(lines, string(runes[:width]))
		}
		lines = append(lines, string(runes))
	}
	if room := max(2, rows-1); len(lines) > room {
		lines = append(lines[:room-1], "…")
	}
	// The first frame scrolls what was on the screen out of the way, and erases none of it.
	start := "\x1b[H"
	if !v.drawn {
		start, v.drawn = strings.Repeat("\n", rows)+start, true
	}
	_, err := fmt.Fprint(v.out, start, strings.Join(lines, "\x1b[K\n"), "\x1b[K\n\x1b[J")
	return err
}

// statusStream prints the first status whole. Of each later one that differs, it prints the new lines, or the JSON.
type statusStream struct {
	out, errOut io.Writer
	json, all   bool
	// said has the keys of the last status, and failure the last error.
	said    map[string]bool
	failure string
}

func (v *statusStream) show(r reading, now time.Time) error {
	if r.err != nil {
		// How a server is down differs from one try to the next.
		if kind := firstWords(r.err); kind != v.failure {
			v.failure = kind
			notef(v.errOut, "keelson: %v", r.err)
		}
		return nil
	}
	first, before := v.said == nil, v.said
	v.said, v.failure = map[string]bool{}, ""
	var p page
	for _, fact := range factsOf(r.Status, now) {
		if !before[fact.key] && !v.said[fact.key] {
			p.linef("%s %s", stamp(now), fact.text)
		}
		v.said[fact.key] = true
	}
	switch {
	case v.json && (p.text.Len() > 0 || len(v.said) != len(before)):
		return newEncoder(v.out).Encode(r.Status)
	case v.json:
		return nil
	case first:
		p = page{}
		statusText{&p, r.Status, now, v.all}.write()
	}
	_, err := fmt.Fprint(v.out, quote.Printable(p.text.String()))
	return err
}

func firstWords(err error) string {
	words, _, _ := strings.Cut(err.Error(), ":")
	return words
}

// fact is one thing that a status says. Its key leaves out what changes as time passes.
type fact struct{ key, text string }

func factsOf(s reconcile.Status, now time.Time) (facts []fact) {
	say := func(text string) { facts = append(facts, fact{text, text}) }
	t := statusText{Status: s, all: true}
	if s.Progress != nil {
		// Each step is news once, whichever of them is named first.
		for i, text := range t.steps(*s.Progress, now) {
			key := text
			if len(s.Progress.Running) > 0 {
				step := s.Progress.Running[i]
				key = fmt.Sprint(phrase.Doing(step), step.Started, phrase.Waiting(step, time.Time{}))
			}
			facts = append(facts, fact{key, "Now: " + text})
		}
		if s.Rollout != nil && s.Rollout.Total() > 1 {
			say("Rollout: " + phrase.Rollout(s.Rollout))
		}
	}
	between := t
	if s.Progress != nil {
		between.Progress, between.Rollout = nil, nil
	}
	// Sizes change all the time.
	between.Etcd = withoutSizes(s.Etcd)
	label := ""
	for _, row := range slices.Concat(t.standingRows(), between.passRows(), between.healthRows()) {
		label = cmp.Or(row[0], label)
		say(label + " " + row[1])
	}
	for _, host := range s.Hosts {
		row := t.hostRow(host)
		say(strings.TrimSuffix(fmt.Sprintf("%s: %s, %s", host.Name, row[4], row[3]), ", "))
	}
	var once phrase.Once
	for _, trouble := range t.gatherTroubles(s.Hosts) {
		if text := once.Of(trouble.text); text != "" {
			facts = append(facts, fact{reconcile.WithoutLocalPorts(trouble.text), trouble.label(true) + text})
		}
	}
	if s.LastPass != nil && !s.Superseded() {
		for _, warning := range s.LastPass.Warnings {
			say("Warning: " + warning)
		}
		var p page
		p.refusals(s.Standing().Plan, s.Refusals())
		if text := strings.TrimSpace(p.text.String()); text != "" {
			facts = append(facts, fact{reconcile.WithoutLocalPorts(text), text})
		}
	}
	return facts
}

func withoutSizes(etcd *state.EtcdStatus) *state.EtcdStatus {
	if etcd == nil {
		return nil
	}
	plain := *etcd
	plain.Members = slices.Clone(plain.Members)
	for i := range plain.Members {
		plain.Members[i].SizeBytes = 0
	}
	return &plain
}
