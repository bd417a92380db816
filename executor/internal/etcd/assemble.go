package etcd

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
)

// majority picks the cluster that most endpoints belong to. Between equals it
// takes the one that lists more of them, and otherwise refuses to guess.
func majority(answers []answer) (cluster uint64, problem string) {
	type score struct {
		cluster          uint64
		answered, listed int
	}
	var scores []score
	for _, found := range answers {
		if found.status == nil ||
			slices.ContainsFunc(scores, func(s score) bool { return s.cluster == found.cluster() }) {
			continue
		}
		next, members := score{cluster: found.cluster()}, authority(answers, found.cluster()).members
		for _, other := range answers {
			if other.status != nil && other.cluster() == next.cluster {
				next.answered++
			}
			if slices.ContainsFunc(members, func(m *pb.Member) bool {
				return peerURL(m) == facts.PeerURL(other.endpoint)
			}) {
				next.listed++
			}
		}
		scores = append(scores, next)
	}
	better := func(a, b score) int {
		return cmp.Or(cmp.Compare(b.answered, a.answered), cmp.Compare(b.listed, a.listed))
	}
	slices.SortFunc(scores, better)
	switch {
	case len(answers) == 0:
		return 0, "no etcd member is known"
	case len(scores) == 0:
		return 0, "no etcd member answers: " + summary(answers)
	case len(scores) > 1 && better(scores[0], scores[1]) == 0:
		return 0, "the etcd hosts belong to different clusters; stop the etcd that is not this cluster's: " +
			summary(answers)
	}
	return scores[0].cluster, ""
}

// authority is the answer whose member list is to be believed: one from a
// quorum, or else the most advanced. It is empty when there is no list.
func authority(answers []answer, cluster uint64) answer {
	var best answer
	for _, found := range answers {
		// A member that is missing from its own list has been removed.
		listed := slices.ContainsFunc(found.members, func(m *pb.Member) bool { return m.ID == found.id() })
		if !listed || found.cluster() != cluster {
			continue
		}
		further := found.status.RaftIndex > best.status.GetRaftIndex()
		if best.status == nil || (found.inQuorum && !best.inQuorum) || (found.inQuorum == best.inQuorum && further) {
			best = found
		}
	}
	return best
}

const unawareOfPromotion = "it has yet to learn of its promotion"

func assemble(answers []answer, cluster uint64) view {
	source := authority(answers, cluster)
	if source.status == nil {
		return unlisted("no etcd member gave a member list: " + summary(answers))
	}
	seen := view{endpoints: map[uint64]netip.Addr{}, corrupt: map[uint64]bool{}}
	for _, listed := range source.members {
		member := facts.Member{ID: listed.ID, Name: listed.Name, PeerURL: peerURL(listed), Learner: listed.IsLearner}
		member.Leader = source.inQuorum && source.status.Leader == listed.ID
		i := slices.IndexFunc(answers, func(a answer) bool { return a.id() == listed.ID && a.cluster() == cluster })
		if i >= 0 {
			found := answers[i]
			seen.endpoints[listed.ID] = found.endpoint
			seen.Alarms = append(seen.Alarms, alarms(found.status)...)
			seen.corrupt[listed.ID] = slices.ContainsFunc(answers, func(a answer) bool {
				return corrupt(a.status, listed.ID)
			})
			member.Version = version(found.status.Version)
			member.Size = facts.Known(facts.Size{File: found.status.DbSize, InUse: found.status.DbSizeInUse})
			if found.status.DbSizeQuota != 0 {
				member.Quota = facts.Known(found.status.DbSizeQuota)
			}
			member.Healthy, member.Problem = found.inQuorum || listed.IsLearner, found.problem
			if member.Healthy {
				member.Problem = ""
			} else if member.Problem == "" {
				member.Problem = unawareOfPromotion
			}
			// A slow link or disk also keeps a member that has a leader from completing a read.
			member.Unknown = !member.Healthy && !source.inQuorum && found.status.Leader != 0
		} else {
			member.Problem, member.Unknown = absence(answers, member.PeerURL, cluster)
		}
		seen.Members = append(seen.Members, member)
	}
	slices.SortFunc(seen.Members, func(a, b facts.Member) int { return cmp.Compare(a.PeerURL, b.PeerURL) })
	seen.Quorum = facts.Known(true)
	if !source.inQuorum {
		seen.Quorum = quorum.Judge(seen.Members)
	}
	slices.Sort(seen.Alarms)
	seen.Alarms = slices.Compact(seen.Alarms)
	return seen
}

// unlisted is the view of an etcd whose members are not known.
func unlisted(problem string) view {
	return view{Etcd: facts.Etcd{Quorum: facts.Unknown[bool](problem), Problem: problem}}
}

// absence says why a member gave no answer of its own. Silence leaves its health
// unknown, because only the caller can tell a member that is down from a broken tunnel.
func absence(answers []answer, peerURL string, cluster uint64) (problem string, unknown bool) {
	address, _ := peerAddress(peerURL)
	i := slices.IndexFunc(answers, func(a answer) bool { return a.endpoint == address })
	switch {
	case i < 0:
		return "its peer URL names no IP address", true
	case answers[i].status == nil:
		return answers[i].problem, true
	case answers[i].cluster() != cluster:
		return fmt.Sprintf("the etcd at %s belongs to another cluster, %x", address, answers[i].cluster()), false
	}
	return fmt.Sprintf("the etcd at %s is another member, %x", address, answers[i].id()), false
}

func summary(answers []answer) string {
	parts := make([]string, len(answers))
	for i, found := range answers {
		text := found.problem
		switch {
		case found.status.GetIsLearner():
			text = fmt.Sprintf("a learner of cluster %x", found.cluster())
		case text == "":
			text = fmt.Sprintf("cluster %x", found.cluster())
		}
		parts[i] = fmt.Sprintf("%s: %s", found.endpoint, text)
	}
	return strings.Join(parts, "; ")
}

// alarms reads them from the status, because the Alarm call is a write to the log and needs quorum.
func alarms(status *pb.StatusResponse) []string {
	var raised []string
	for _, alarm := range []pb.AlarmType{pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT} {
		if slices.ContainsFunc(status.Errors, func(text string) bool {
			return strings.Contains(text, alarm.String())
		}) {
			raised = append(raised, alarm.String())
		}
	}
	return raised
}

// corrupt reports whether an alarm blames this member. Its reads succeed all the same.
func corrupt(status *pb.StatusResponse, id uint64) bool {
	return slices.ContainsFunc(status.GetErrors(), func(text string) bool {
		return strings.Contains(text, pb.AlarmType_CORRUPT.String()) &&
			slices.Contains(strings.Fields(text), fmt.Sprint("memberID:", id))
	})
}

func peerAddress(peerURL string) (netip.Addr, bool) { return facts.Member{PeerURL: peerURL}.Address() }

func peerURL(member *pb.Member) string {
	if len(member.PeerURLs) == 0 {
		return ""
	}
	return member.PeerURLs[0]
}

// version is zero for text that is no version.
func version(text string) spec.Version {
	release, _, _ := strings.Cut(text, "-")
	parsed, _ := spec.ParseVersion(release)
	return parsed
}
