//go:build lab && long

package e2e

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const (
	// quietLimit is how long a fault waits for its lines, which an earlier fault may hold up.
	quietLimit = 20 * time.Second
	// roundLimit is generous, because the machine may be shared.
	roundLimit = 12 * time.Minute
	// mostPasses is how many passes may be needed once the faults have ended.
	mostPasses = 4
	// mostTries is how often a fault may miss, as a cut does that finds no command, before it is left out of the count.
	mostTries = 45
)

// blow is a fault that has struck a host.
type blow struct {
	fault
	began, ended time.Time
	end          func(*lab.Host, context.Context) error
}

// storm runs a round's passes and faults, all from the test's goroutine.
type storm struct {
	*campaign
	deadline time.Time
	// pass is the one that runs, if any, and read is how much of its log has been handled.
	pass *drive.Process
	read int
	// lines counts the lines of steps, and successes the passes that ended with 0.
	lines, successes int
	// working is the host of the latest step of this pass.
	working string
	// lastSaid is how the last pass ended.
	lastSaid   string
	transcript strings.Builder
	blows      []*blow
	// toTrust has the words by which Keelson asked for trust, by machine.
	toTrust map[string]string
	// chartKill is the kill that is aimed at the round's work on the chart.
	chartKill aimedKill
	// copyState copies the state. Copies that were taken after kills are fresh until a later pass has a step.
	copyState        func() string
	fresh, overtaken []oldCopy
}

// aimedKill comes once, a delay after a line of the log has set it off.
type aimedKill struct {
	delay time.Duration
	due   time.Time
	spent bool
}

func newStorm(t *testing.T, c *campaign, r round) *storm {
	return &storm{
		campaign: c, deadline: time.Now().Add(roundLimit), toTrust: map[string]string{},
		chartKill: aimedKill{delay: r.chartKill}, copyState: func() string { return copyOf(t, c.State) },
	}
}

// rage runs the command, and then pass after pass until every fault has struck and ended.
func (s *storm) rage(command []string, faults []fault) {
	s.pass = s.Start(command...)
	for _, f := range faults {
		lines, successes, since := s.lines, s.successes, time.Now()
		s.passUntil(func() bool {
			return s.lines >= lines+f.lines || s.successes > successes || time.Since(since) > quietLimit
		})
		since = time.Now()
		s.passUntil(func() bool { return time.Since(since) >= f.delay })
		for try := range mostTries {
			s.passUntil(func() bool { return !s.suffers(f.host) })
			if s.strike(f) {
				s.struck[f.kind]++
				break
			}
			if hosts := slices.Sorted(maps.Keys(s.Hosts)); f.kind == linkCut {
				// Its host may have left, but every pass probes those in the file.
				f.host = hosts[try%len(hosts)]
			}
		}
	}
	s.passUntil(func() bool { return !slices.ContainsFunc(campaignMachines, s.suffers) })
	s.finishPass()
}

// converge ends the test unless a few passes, and what they ask of a person, leave nothing to do.
func (s *storm) converge() {
	for passes := 1; passes <= mostPasses; passes++ {
		successes := s.successes
		s.pass = s.Start("reconcile", "--once")
		s.finishPass()
		if s.successes == successes {
			// After a timeout, passes report this without waiting.
			if strings.Contains(s.lastSaid, "Deployment web/site is not ready") {
				s.Kubeconfig()
				s.chartIsReady()
			}
			continue
		}
		plan := s.Start("plan", "--exit-code")
		code := plan.Wait()
		s.hear(plan.Log() + plan.Output())
		if code == 0 {
			s.note(fmt.Sprint("converged in pass ", passes))
			if s.chartKill.due.IsZero() {
				s.broken("no pass has logged work on the chart, as %s", chartLine)
			}
			return
		}
	}
	s.Fatalf("the cluster has not converged in %d passes without faults", mostPasses)
}

func (s *storm) passUntil(done func() bool) {
	for {
		s.attend()
		if s.pass == nil {
			s.pass = s.Start("reconcile", "--once")
		}
		if done() {
			return
		}
	}
}

func (s *storm) finishPass() {
	for s.pass != nil {
		s.attend()
	}
}

// attend is one turn of every wait: it reads the pass, ends the faults that are over, and trusts where it was asked to.
func (s *storm) attend() {
	time.Sleep(10 * time.Millisecond)
	if time.Now().After(s.deadline) {
		s.Fatalf("the round has not ended in %s", roundLimit)
	}
	if s.pass != nil {
		s.killInChart()
		s.follow()
	}
	for _, b := range s.blows {
		if b.ended.IsZero() && time.Since(b.began) >= b.lasts {
			b.ended = time.Now()
			s.undo(b)
			s.note("ENDED " + string(b.kind) + " " + b.host)
		}
	}
	for machine, words := range s.toTrust {
		if !s.suffers(machine) {
			s.obey("trust", words, "--fingerprint", fingerprintOf(s.Cluster, machine))
			delete(s.toTrust, machine)
			delete(s.untrusted, machine)
		}
	}
}

// chartLine matches the line with which a pass begins to install, upgrade or uninstall the chart.
var chartLine = regexp.MustCompile(`(install|upgrade) the release web/site`)

func (s *storm) killInChart() {
	kill := &s.chartKill
	if kill.spent || kill.due.IsZero() || time.Now().Before(kill.due) {
		return
	}
	kill.spent = true
	if s.pass.Kill() {
		s.struck[killed]++
		s.note(fmt.Sprint("FAULT kill ", kill.delay, " into the work on the chart"))
	}
}

func (s *storm) follow() {
	ended, log := s.pass.Ended(), s.pass.Log()
	whole := strings.LastIndexByte(log, '\n') + 1
	for line := range strings.Lines(log[s.read:whole]) {
		if match := stepLine.FindStringSubmatch(line); match != nil {
			s.lines++
			s.working, _, _ = strings.Cut(match[1], ":")
			s.overtaken, s.fresh = append(s.overtaken, s.fresh...), nil
		}
		if s.chartKill.due.IsZero() && chartLine.MatchString(line) {
			s.chartKill.due = time.Now().Add(s.chartKill.delay)
		}
	}
	s.hear(log[s.read:whole])
	s.read = whole
	if !ended {
		return
	}
	code := s.pass.Wait()
	if code == 0 {
		s.successes++
	}
	if code == -1 {
		name := "from the kill at " + time.Now().UTC().Format(time.RFC3339)
		s.fresh = append(s.fresh, oldCopy{name, s.copyState(), s.Repo})
	}
	if code == 2 {
		s.Fatalf("keelson crashed, or found the file invalid\n%s", s.pass.Output())
	}
	// While a fault lasts, one pass after another may say the same.
	if said := fmt.Sprintf("%s%sexit %d", log[whole:], s.pass.Output(), code); said != s.lastSaid || log != "" {
		s.hear(said)
		s.lastSaid = said
	}
	s.pass, s.read, s.working = nil, 0, ""
}

var asksOfAPerson = regexp.MustCompile("`keelson (approve|trust|retry) ?([\\w.-]*)`")

// hear keeps what Keelson printed, and does what that asks of a person.
func (s *storm) hear(text string) {
	if text == "" {
		return
	}
	s.transcript.WriteString(text)
	s.Logf("%s", text)
	for _, match := range asksOfAPerson.FindAllStringSubmatch(text, -1) {
		if match[1] != "trust" {
			s.obey(strings.Fields(match[1] + " " + match[2])...)
			continue
		}
		for machine := range s.untrusted {
			if match[2] == machine || match[2] == s.Machines[machine].Address.String() {
				s.toTrust[machine] = match[2]
			}
		}
	}
}

func (s *storm) obey(command ...string) {
	p := s.Start(command...).Exits(0)
	s.transcript.WriteString(p.Log() + p.Output())
}

// note puts an event among Keelson's lines, with a time in their form.
func (s *storm) note(event string) {
	s.Logf("%s %s", time.Now().UTC().Format(time.RFC3339), event)
}

func (s *storm) suffers(host string) bool {
	return slices.ContainsFunc(s.blows, func(b *blow) bool { return b.host == host && b.ended.IsZero() })
}

func (s *storm) wiped(host string) bool {
	return slices.ContainsFunc(s.blows, func(b *blow) bool { return b.host == host && b.kind == reinstalled })
}

// strike reports whether the fault hit. A host that Keelson is rebooting runs no script, so some can miss.
func (s *storm) strike(f fault) (hit bool) {
	b := &blow{fault: f}
	var err error
	switch hit = true; f.kind {
	case killed:
		hit = s.pass.Kill()
	case powerLoss:
		s.Each((*lab.Host).PowerOff, b.host)
		b.end = (*lab.Host).PowerOn
	case partition:
		s.Each((*lab.Host).CutOff, b.host)
		b.end = (*lab.Host).Reconnect
	case reinstalled:
		// It lasts for as long as nobody trusts the new key.
		s.Each((*lab.Host).Reinstall, b.host)
		s.untrusted[b.host], s.blank[b.host] = true, footprint(s.Cluster, b.host)
	case linkCut:
		// Commands run where a step does. Any host will do, since a cut leaves etcd running.
		if s.Machines[s.working] != nil && !s.suffers(s.working) {
			b.host = s.working
		}
		hit, err = s.Machines[b.host].CutSSH(s.Context())
		b.end = (*lab.Host).RestoreSSH
	case diskFull:
		b.directory, err = s.Machines[b.host].FillDisk(s.Context(), f.directory)
		b.end = (*lab.Host).FreeDisk
	}
	if !hit || err != nil {
		s.Logf("missed: %s: %v", b.fault, err)
		s.undo(b)
		return false
	}
	s.note("FAULT " + b.String())
	s.lastSaid = ""
	b.began = time.Now()
	if b.host != "" {
		s.blows = append(s.blows, b)
	}
	return true
}

func (s *storm) undo(b *blow) {
	if b.end != nil {
		s.Eventually("end the "+string(b.kind), func() error { return b.end(s.Machines[b.host], s.Context()) })
	}
}
