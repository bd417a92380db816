package fence

import (
	"slices"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// disk is what is known of the data of one etcd host.
type disk struct {
	at    facts.Endpoint
	epoch uint64
	// unseen is set for a host that does not answer or has no epoch, and putBack for a disk that has been further than
	// it is.
	unseen, putBack bool
}

// Rewound lists the etcd hosts whose disks were put back to an earlier time, while another may have newer data.
// Such a member has forgotten its votes, and may even believe that it is the whole of etcd.
// Where every disk was put back, the newest are all that there is, and they count.
func Rewound(current *state.State, machines Machines) (rewound []facts.Endpoint) {
	disks := etcdDisks(current, machines)
	for _, own := range disks {
		mayBeNewer := func(other disk) bool { return other.unseen || !other.putBack || other.epoch > own.epoch }
		if own.putBack && slices.ContainsFunc(disks, mayBeNewer) {
			rewound = append(rewound, own.at)
		}
	}
	return rewound
}

func etcdDisks(current *state.State, machines Machines) (disks []disk) {
	found := map[string]bool{}
	for at, have := range machines {
		if !member(current, have) || current.Hosts[have.Marker.Name].Inherited() {
			continue
		}
		name := have.Marker.Name
		record := current.Hosts[name]
		found[name] = true
		if record.Roles[spec.RoleEtcd] != "" && have.EtcdData {
			putBack := record.Rewound || have.EtcdLostLog || have.Epoch.Serial < current.Fence.Reached[name]
			disks = append(disks, disk{at: at, epoch: have.Epoch.Serial, putBack: putBack})
		}
	}
	for name, record := range current.Hosts {
		answers := machines[facts.EndpointOf(record.Entry)].Access == facts.Reachable
		if record.Roles[spec.RoleEtcd].Serves() && !found[name] && (!answers || record.Inherited()) {
			disks = append(disks, disk{unseen: true})
		}
	}
	return disks
}

// CaughtUp reports whether etcd, asked without its rewound members, has a quorum that the others alone are too few for.
// Those members then follow its log again, and raft has repaired them.
func CaughtUp(etcd facts.Etcd) bool {
	var voters, healthy int
	for _, one := range etcd.Members {
		if !one.Learner {
			voters++
		}
		if !one.Learner && one.Healthy {
			healthy++
		}
	}
	return etcd.HasQuorum() && healthy < quorum.Of(voters)
}
