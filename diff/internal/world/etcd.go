package world

import (
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/state"
)

// LostData reports whether the host's member may have started once, and so cannot start again.
// etcd names an initial member before its first start, so one that comes late joins afresh too.
func (w *World) LostData(h *Host) bool {
	member, listed := w.Member(h)
	halfway := h.Presence == Inherited && h.Record.Takeover.Stage != state.Inherited && !member.Healthy
	gone := h.Presence == Blank || (h.Presence == Ours || halfway) && !h.Seen.EtcdData
	return listed && gone && member.Name != ""
}

// TooSmallToSpare reports whether etcd has so few members that it stops while the host's does.
func (w *World) TooSmallToSpare(h *Host) bool {
	member, _ := w.Member(h)
	return member.Healthy && quorum.Outage(w.Etcd)
}

// Outage is what a step's reason says of a restart that etcd is too small to hide.
func (w *World) Outage(h *Host) string {
	if w.TooSmallToSpare(h) {
		return " (etcd has fewer than three members, so the API is down meanwhile)"
	}
	return ""
}

// MemberUp carries etcd past the start of the host's member.
func (w *World) MemberUp(h *Host) {
	member, listed := w.Member(h)
	if !listed {
		for _, other := range w.Etcd.Members {
			member.ID = max(member.ID, other.ID%(1<<32))
		}
		member.ID++
	}
	w.DropMember(h)
	w.Etcd.Members = append(w.Etcd.Members, facts.Member{
		ID: member.ID, Name: h.Name(), PeerURL: facts.PeerURL(h.Entry.InternalAddress), Healthy: true,
		Leader: member.Leader,
		Size:   member.Size, Quota: member.Quota,
	})
	h.Editable().EtcdData = true
}

// DropMember takes the host's member off the list, for the rest of the plan.
func (w *World) DropMember(h *Host) {
	if member, listed := w.Member(h); listed {
		w.Etcd.Members = slices.DeleteFunc(w.Etcd.Members, func(m facts.Member) bool { return m.ID == member.ID })
	}
}

// EditMember changes the host's member, if it has one, for the rest of the plan.
func (w *World) EditMember(h *Host, edit func(*facts.Member)) {
	if member, listed := w.Member(h); listed {
		edit(&w.Etcd.Members[slices.Index(w.Etcd.Members, member)])
	}
}

// Member finds the host in etcd, as it will be by now.
func (w *World) Member(h *Host) (facts.Member, bool) {
	if h.Predecessor != nil && h.Predecessor.Record.Claimed {
		return facts.Member{}, false
	}
	return w.Etcd.Member(h.Name(), h.Entry.InternalAddress)
}

// Votes reports whether a joiner's member is a working voter already. Adding it
// again could restart it, which only configure does with a care for quorum.
func (w *World) Votes(h *Host) bool {
	member, _ := w.Member(h)
	return member.Healthy && !member.Learner && h.Installed(component.Etcd)
}

// Moved reports whether etcd knows the host's member at another address.
func (w *World) Moved(h *Host) bool {
	member, listed := w.Member(h)
	return listed && member.PeerURL != facts.PeerURL(h.Entry.InternalAddress)
}

// SortLeaderLast moves the host of etcd's leader to the end, so that leadership moves once.
func (w *World) SortLeaderLast(hosts []*Host) {
	leads := func(h *Host) int {
		if member, _ := w.Member(h); member.Leader {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(hosts, func(one, other *Host) int { return leads(one) - leads(other) })
}

// EtcdAddressChanges reports whether the host's member is set up for another address than its entry's. Unlike Moved,
// it holds until the member has restarted, whatever the others have been told.
func (h *Host) EtcdAddressChanges() bool {
	certificate, present := h.Seen.Certificates[component.EtcdCertificatePath]
	return present && !slices.Contains(certificate.Names, h.Entry.InternalAddress.String())
}
