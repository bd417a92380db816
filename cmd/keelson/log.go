package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/state"
)

// jsonLog reports passes as one JSON object a line.
type jsonLog struct {
	*slog.Logger
	// result prints a pass on standard output. It is nil where that would mix text into the log.
	result func(state.Pass) error
}

// record leaves out attributes that are empty.
func (l jsonLog) record(level slog.Level, message string, attrs ...slog.Attr) {
	empty := func(attr slog.Attr) bool { return attr.Value.Kind() == slog.KindString && attr.Value.String() == "" }
	l.LogAttrs(context.Background(), level, message, slices.DeleteFunc(attrs, empty)...)
}

// Plan implements reconcile.Observer.
func (l jsonLog) Plan(plan *diff.Plan) {
	l.record(slog.LevelInfo, "plan", slog.String("plan", plan.ID), slog.String("commit", plan.Commit),
		slog.Int("steps", len(view.Of(plan).Steps)))
}

// Step implements reconcile.Observer.
func (l jsonLog) Step(result state.StepResult, detail string) {
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.String("action", result.Action), slog.String("host", result.Host),
		slog.String("role", string(result.Role)),
		slog.String("status", string(result.Status)), slog.String("reason", result.Reason),
		slog.String("detail", detail), slog.String("error", result.Error),
	}
	if result.Status != state.StepRunning {
		attrs = append(attrs, slog.Float64("seconds", result.Seconds))
	}
	if result.Status == state.StepFailed {
		level = slog.LevelError
	}
	l.record(level, "step", attrs...)
}

// Pass implements daemon.Output.
func (l jsonLog) Pass(pass state.Pass) {
	commit, plan := slog.String("commit", pass.Commit), slog.String("plan", pass.Plan)
	for _, host := range pass.Hosts {
		if host.Cause != "" {
			l.record(slog.LevelWarn, "host", slog.String("host", host.Name), slog.String("result", string(host.Result)),
				slog.String("cause", host.Cause))
		}
	}
	for _, held := range pass.Held {
		l.record(slog.LevelInfo, "held", slog.String("work", held.Work), slog.String("host", held.Host),
			slog.String("kind", held.Kind), slog.String("reason", held.Reason))
	}
	for _, warning := range pass.Warnings {
		l.record(slog.LevelWarn, "warning", commit, slog.String("warning", warning))
	}
	for _, refusal := range pass.Refusals {
		l.record(slog.LevelWarn, "refused", commit, plan, slog.String("guard", refusal.Guard),
			slog.String("reason", refusal.Message), slog.Bool("approvable", refusal.Approvable))
	}
	level := map[state.Outcome]slog.Level{
		state.Partial: slog.LevelWarn, state.Refused: slog.LevelWarn, state.Invalid: slog.LevelError,
		state.Failed: slog.LevelError,
	}[pass.Outcome]
	l.record(level, "pass", slog.String("outcome", string(pass.Outcome)), commit, plan,
		slog.Int("steps", len(pass.Steps)),
		slog.Float64("seconds", pass.Finished.Sub(pass.Started).Seconds()), slog.String("error", pass.Error))
	if l.result == nil {
		return
	}
	if err := l.result(pass); err != nil {
		l.Error("cannot print the result: " + err.Error())
	}
}

// plainLog is a slog.Handler whose lines stand among those of the progress.
type plainLog struct {
	progress *progress
	attrs    []slog.Attr
}

func (plainLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (l plainLog) WithGroup(string) slog.Handler { return l }

func (l plainLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return plainLog{l.progress, slices.Concat(l.attrs, attrs)}
}

func (l plainLog) Handle(_ context.Context, record slog.Record) error {
	words := []string{record.Message}
	for _, attr := range slices.AppendSeq(slices.Clone(l.attrs), record.Attrs) {
		words = append(words, attr.String())
	}
	l.progress.print(strings.Join(words, " "))
	return nil
}
