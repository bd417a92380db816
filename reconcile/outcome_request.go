package reconcile

import (
	"errors"
	"slices"
	"strings"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/state"
)

// keepToRequest takes out of the record of a request's pass the hosts and the held work that are no part of it.
func (p *pass) keepToRequest() {
	request := p.asked.sole
	if request == nil || request.Kind == state.RequestSnapshot {
		return
	}
	named := func(host string) bool {
		return request.Kind != state.RequestReboot || slices.Contains(request.Hosts, host)
	}
	p.record.Hosts = slices.DeleteFunc(p.record.Hosts, func(host state.HostResult) bool { return !named(host.Name) })
	p.record.Held = slices.DeleteFunc(p.record.Held, func(held state.HeldWork) bool {
		ownWork := request.Kind != state.RequestReboot || strings.Contains(held.Work, "reboot") ||
			held.Work == "uncordon"
		copies := held.Work == uploadWork || held.Work == collectWork
		return !named(held.Host) || copies || held.Kind == string(diff.Deferred) && !ownWork
	})
}

// leftUndone reports whether the sole request's work is still in the state, whatever has held it.
func (p *pass) leftUndone(current *state.State) bool {
	if p.asked.sole == nil {
		return false
	}
	return slices.ContainsFunc(current.Unfinished(), func(request state.Request) bool {
		return request.ID == p.asked.sole.ID
	})
}

// suspended reports whether a person's hold has kept new certificates from a host.
func (p *pass) suspended() bool {
	return p.asked.scope() == state.RequestRotate &&
		slices.ContainsFunc(p.record.Held, func(held state.HeldWork) bool {
			return held.Kind == string(diff.Suspended)
		})
}

// onlySavesSnapshots reports whether saving snapshots is all that the pass was asked for.
func (p *pass) onlySavesSnapshots() bool {
	isSnapshot := func(request state.Request) bool { return request.Kind == state.RequestSnapshot }
	return slices.ContainsFunc(p.asked.pending, isSnapshot) &&
		(p.asked.onlySnapshots() || p.writer.Snapshot().Cluster.Paused != nil)
}

func (p *pass) judgeSnapshots() (state.Outcome, string) {
	for _, result := range p.record.Steps {
		if result.Error != "" {
			return state.Failed, result.Error
		}
	}
	for _, held := range p.record.Held {
		if slices.Contains(p.asked.snapshots, strings.TrimPrefix(held.Work, "snapshot ")) {
			return state.Failed, held.Work + ": " + held.Reason
		}
	}
	if len(p.asked.snapshots) > 0 {
		return state.Failed, "no snapshot can be taken while the cluster is being restored"
	}
	p.record.Held = slices.DeleteFunc(p.record.Held, func(held state.HeldWork) bool { return held.Work != uploadWork })
	if len(p.record.Held) > 0 {
		return state.Partial, ""
	}
	return state.Applied, ""
}

// noteDeclined returns why requests were given up, but for a pause that has ended since, which it notes as a refusal.
func (p *pass) noteDeclined(current *state.State) error {
	metPause := func(reason error) bool { return errors.Is(reason, errPaused) }
	if current.Cluster.Paused != nil || !slices.ContainsFunc(p.asked.declined, metPause) {
		return errors.Join(p.asked.declined...)
	}
	p.record.Refusals = append(p.record.Refusals, state.Refusal{
		Guard: guardPaused,
		Message: "The cluster was paused when the request was made, so it was dropped. " +
			"The cluster has been resumed since: run the command again.",
	})
	return errors.Join(slices.DeleteFunc(slices.Clone(p.asked.declined), metPause)...)
}
