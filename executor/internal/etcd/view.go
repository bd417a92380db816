package etcd

import (
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
)

// view is an observation, with the endpoint at which each member answered.
// That is not always the address in its peer URL: a host may have moved.
type view struct {
	facts.Etcd
	endpoints map[uint64]netip.Addr
	corrupt   map[uint64]bool
}

func (v view) member(id uint64) (facts.Member, bool) {
	i := slices.IndexFunc(v.Members, func(m facts.Member) bool { return m.ID == id })
	if i < 0 {
		return facts.Member{}, false
	}
	return v.Members[i], true
}

func (v view) soleVoter(id uint64) bool {
	return !slices.ContainsFunc(v.Members, func(m facts.Member) bool { return !m.Learner && m.ID != id })
}

func (v view) healthyVoters(except uint64) []facts.Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m facts.Member) bool {
		return m.Learner || !m.Healthy || m.ID == except
	})
}

// complete reports whether a quorum vouches for the list, and all on it have answered.
func (v view) complete() bool { return v.HasQuorum() && len(v.endpoints) == len(v.Members) }

// quorumAnswered reports whether the healthy voters are a quorum by themselves.
func (v view) quorumAnswered() bool {
	voters := slices.DeleteFunc(slices.Clone(v.Members), func(m facts.Member) bool { return m.Learner })
	return len(v.healthyVoters(0)) >= quorum.Of(len(voters))
}

// soundest lists the healthy voters, without those that an alarm calls corrupt if there are others.
func (v view) soundest(except uint64) []facts.Member {
	sound := slices.DeleteFunc(v.healthyVoters(except), func(m facts.Member) bool { return v.corrupt[m.ID] })
	if len(sound) > 0 {
		return sound
	}
	return v.healthyVoters(except)
}

// carriers lists the endpoints for a request: first the leader's, to which the others would forward it.
func (v view) carriers(avoid uint64) (endpoints []netip.Addr) {
	for _, voter := range v.soundest(avoid) {
		if voter.Leader {
			endpoints = slices.Insert(endpoints, 0, v.endpoints[voter.ID])
		} else {
			endpoints = append(endpoints, v.endpoints[voter.ID])
		}
	}
	return endpoints
}

// trouble lists what is wrong with the members.
func (v view) trouble() string {
	if v.Problem != "" {
		return v.Problem
	}
	var parts []string
	for _, member := range v.Members {
		if !member.Healthy {
			parts = append(parts, member.PeerURL+": "+member.Problem)
		}
	}
	if len(parts) == 0 {
		return "every member answers"
	}
	return strings.Join(parts, "; ")
}
