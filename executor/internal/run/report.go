package run

import (
	"maps"
	"slices"

	"keelson.dev/keelson/internal/redact"
	"keelson.dev/keelson/state"
)

// Report shows what the step is doing now.
func (t *Task) Report(detail string) { t.report(nil, detail) }

// ReportError shows an error that does not fail the step.
func (t *Task) ReportError(err error) {
	if err != nil {
		t.Report(err.Error())
	}
}

// ReportChanges gives a report that leaves out what repeats the one before.
func (t *Task) ReportChanges() func(string) {
	var last string
	return func(detail string) {
		if detail != last {
			last = detail
			t.Report(detail)
		}
	}
}

// ReportWait is Report for a step that waits, until its next report.
func (t *Task) ReportWait(kind state.WaitKind, detail string, names ...string) {
	t.report(&state.Wait{For: kind, Names: names}, detail)
}

// ReportWaits gives a ReportWait that leaves out what repeats the one before.
func (t *Task) ReportWaits() func(kind state.WaitKind, detail string, names ...string) {
	var last string
	return func(kind state.WaitKind, detail string, names ...string) {
		if detail != last {
			last = detail
			t.ReportWait(kind, detail, names...)
		}
	}
}

// report masks secrets, since what a step says is published with the state.
func (t *Task) report(wait *state.Wait, detail string) {
	if t.Progress == nil || t.Hidden() {
		return
	}
	if detail != "" {
		detail = t.Redact(detail)
	}
	result := t.Result
	result.Wait = wait
	t.Progress(result, detail)
}

// Redact keeps the commit's secrets out of text that hosts and hooks produce.
func (t *Task) Redact(text string) string {
	return redact.Values(text, slices.AppendSeq(slices.Clone(t.Decrypted), maps.Values(t.Layout.Secrets)))
}
