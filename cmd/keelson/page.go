package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// page gathers a command's text.
type page struct{ text bytes.Buffer }

// show prints a result as JSON, or as the text that write makes of it.
func show[Result any](a *app, result Result, write func(*page)) error {
	if a.flags.json() {
		encoder := json.NewEncoder(a.out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	return a.showText(write)
}

func (a *app) showText(write func(*page)) error {
	var p page
	write(&p)
	_, err := fmt.Fprint(a.out, quote.Printable(strings.TrimLeft(p.text.String(), "\n")))
	return err
}

func (p *page) linef(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n", args...) }

// table aligns rows. Of a cell with several lines, it shows the first.
func (p *page) table(indent string, rows [][]string) {
	for _, line := range view.Table(rows) {
		p.linef("%s%s", indent, line)
	}
}

func (p *page) section(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.linef("")
	if title != "" {
		p.linef("%s", title)
	}
	p.table("  ", rows)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func indented(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func (p *page) warnings(warnings []string) {
	for i, warning := range warnings {
		if i == 0 {
			p.linef("")
		}
		p.linef("Warning: %s", warning)
	}
}

// held lists the work that waits, but for what the table of hosts has said.
func (p *page) held(all []state.HeldWork, hosts []state.HostResult) {
	said := map[[2]string]bool{}
	for _, host := range hosts {
		said[[2]string{host.Name, host.Cause}] = host.Result == state.HostFailed || host.Result == state.HostUnreachable
	}
	var waiting, leftOut [][]string
	var long []string
	for _, held := range all {
		switch row := []string{held.Work, held.Host, held.Reason}; {
		case held.Kind == string(diff.LeftOut):
			leftOut = append(leftOut, row)
		case !said[[2]string{held.Host, held.Reason}]:
			waiting = append(waiting, row)
			if strings.Contains(held.Reason, "\n") && !slices.Contains(long, held.Reason) {
				long = append(long, held.Reason)
			}
		}
	}
	p.section("Held:", waiting)
	for _, reason := range long {
		p.linef("\n%s", reason)
	}
	p.section("Left out:", leftOut)
}

func (p *page) refusals(planID string, refusals []state.Refusal) {
	p.text.WriteString(view.Refusals(planID, refusals))
}

// hosts leaves a long cause to the error of the pass, if that quotes it.
func (p *page) hosts(hosts []state.HostResult, failure string) {
	if len(hosts) == 0 {
		return
	}
	rows := [][]string{{"HOST", "ADDRESS", "ROLES", "VERSION", "RESULT", "CAUSE"}}
	if !slices.ContainsFunc(hosts, func(host state.HostResult) bool { return host.Cause != "" }) {
		rows[0][5] = ""
	}
	for _, host := range hosts {
		rows = append(rows, []string{
			host.Name, host.Address, roleList(host.Roles), host.Version, string(host.Result), host.Cause,
		})
	}
	p.linef("")
	p.table("", rows)
	for _, host := range hosts {
		if strings.Contains(host.Cause, "\n") && !strings.Contains(failure, host.Cause) {
			p.linef("\n%s:\n%s", host.Name, indented(host.Cause))
		}
	}
}

// pass prints how a pass ended.
func (p *page) pass(pass state.Pass) {
	if len(pass.Refusals) == 0 {
		p.hosts(pass.Hosts, pass.Error)
		p.held(pass.Held, pass.Hosts)
	}
	p.savedSnapshots(pass.Steps)
	p.warnings(pass.Warnings)
	p.refusals(pass.Plan, pass.Refusals)
	if pass.Error != "" {
		p.linef("\n%s", pass.Error)
	}
	p.linef("\n%s", summary(pass))
}

func summary(pass state.Pass) string {
	words := map[state.Outcome]string{
		state.Unchanged: "Nothing to do", state.Applied: "Applied", state.Partial: "Partly done",
		state.Refused: "Refused",
		state.Invalid: "Invalid cluster file", state.Failed: "Failed", state.Interrupted: "Interrupted",
	}
	if pass.Outcome == state.Unchanged && len(pass.Held) > 0 {
		return "Nothing can be done now" + atCommit(pass.Commit) + "."
	}
	if len(pass.Steps) == 0 {
		return words[pass.Outcome] + atCommit(pass.Commit) + "."
	}
	took := pass.Finished.Sub(pass.Started).Round(100 * time.Millisecond)
	return fmt.Sprintf("%s%s: %s in %s.",
		words[pass.Outcome], atCommit(pass.Commit), count(len(pass.Steps), "step"), took)
}

func atCommit(commit string) string {
	if commit == "" {
		return ""
	}
	return fmt.Sprintf(" at commit %.12s", commit)
}

func roleList(roles []spec.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, ",")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func stamp(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format(time.RFC3339)
}
