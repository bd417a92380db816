package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/state"
)

// showPass prints the result of a pass.
func (a *app) showPass(pass state.Pass) error {
	return show(a, pass, func(page *page) {
		page.failedHooks(pass.Steps)
		page.pass(pass)
		if pass.Created {
			news := "The cluster is up. To use it"
			if pass.Outcome != state.Applied {
				news = "The cluster has been created, but not all of it works. To look at it"
			}
			page.linef("\n%s:\n  (umask 077; %s > ~/admin.conf)\n"+
				"  kubectl --kubeconfig ~/admin.conf get nodes", news, a.kubeconfigHint())
		}
	})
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

func summary(pass state.Pass) string {
	words := map[state.Outcome]string{
		state.Unchanged: "Nothing to do", state.Applied: "Applied", state.Partial: "Partly done",
		state.Refused: "Refused", state.Invalid: "Invalid cluster file", state.Failed: "Failed",
		state.Interrupted: "Interrupted",
	}
	if pass.Outcome == state.Unchanged && len(pass.Held) > 0 {
		return "Nothing can be done now" + view.AtCommit(pass.Commit) + "."
	}
	if len(pass.Steps) == 0 {
		return words[pass.Outcome] + view.AtCommit(pass.Commit) + "."
	}
	took := pass.Finished.Sub(pass.Started).Round(100 * time.Millisecond)
	return fmt.Sprintf("%s%s: %s in %s.",
		words[pass.Outcome], view.AtCommit(pass.Commit), phrase.Count(len(pass.Steps), "step"), took)
}

// failedHooks prints the last lines of each hook that has failed its step.
func (p *page) failedHooks(steps []state.StepResult) {
	const shown = 10
	for _, s := range steps {
		if s.Status != state.StepFailed || len(s.Hooks) == 0 {
			continue
		}
		if hook := s.Hooks[len(s.Hooks)-1]; hook.Error != "" && hook.Output != "" {
			lines := strings.Split(hook.Output, "\n")
			end := strings.Join(lines[max(0, len(lines)-shown):], "\n")
			p.linef("\nThe output of the %s hook %q for %s ends:\n%s", hook.Event, hook.Name, s.Host, indented(end))
		}
	}
}

// savedSnapshots says where the pass has put its snapshots.
func (p *page) savedSnapshots(steps []state.StepResult) {
	for _, result := range steps {
		for i, where := range result.Saved {
			if i == 0 {
				p.linef("Saved a snapshot to %s", where)
			} else {
				p.linef("  with a copy at %s", where)
			}
		}
	}
}

func (a *app) kubeconfigHint() string {
	hint, identities := "keelson kubeconfig", ""
	for _, file := range a.flags.identities {
		identities += " --age-identity " + quote.Shell(file)
	}
	switch location := a.flags.options.State; {
	case strings.HasPrefix(location, "git+"):
		// The URL may hold a password.
		return hint + " --state git+URL#BRANCH" + cmp.Or(identities, " --age-identity FILE")
	case location != "":
		hint += " --state " + quote.Shell(location)
	}
	return hint + identities
}
