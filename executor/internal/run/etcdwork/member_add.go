package etcdwork

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/executor/internal/run"
	"keelson.dev/keelson/executor/internal/run/install"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
)

// AddMember starts an initial member, or joins a running etcd as a learner first.
func AddMember(ctx context.Context, t *run.Task, o *op.Add) error {
	if o.InitialCluster != nil {
		return startMember(ctx, t, o, InitialCluster(o.InitialCluster), "new")
	}
	var err error
	if mayResume(ctx, t) {
		err = startMember(ctx, t, o, "", "")
	} else {
		err = startLearner(ctx, t, o)
	}
	if err != nil {
		return err
	}
	member, listed, err := withQuorum(ctx, t)
	if err != nil || !member.Learner && listed {
		return err
	}
	t.Report("waiting for the learner to catch up")
	return wait.Within(ctx, wait.CatchUpLimit, func(ctx context.Context) error {
		return guarded(ctx, func(seen facts.Etcd) error { return canAdd(t, seen) },
			func(ctx context.Context, check func(facts.Etcd) error) error {
				return t.Etcd.Promote(ctx, t.EtcdEndpoints(), member.ID, check)
			})
	})
}

// mayResume reports whether the host is a voter with its data. That needs no quorum to start, and quorum may need it.
func mayResume(ctx context.Context, t *run.Task) bool {
	if !t.Remote.Facts().EtcdData {
		return false
	}
	seen, member, listed := t.FindMember(ctx)
	return listed && !member.Learner || len(seen.Members) == 0
}

func canAdd(t *run.Task, seen facts.Etcd) error {
	return quorum.CanAdd(seen, facts.PeerURL(t.Address()))
}

func startLearner(ctx context.Context, t *run.Task, o *op.Add) error {
	member, listed, err := withQuorum(ctx, t)
	if err != nil {
		return err
	}
	have := t.Remote.Facts()
	if listed && (member.PeerURL != facts.PeerURL(t.Address()) || member.Name != "" && !have.EtcdData) {
		if !member.Learner {
			return errors.New("its member has started before and has no data now, so it must leave etcd first; " +
				"the next pass does that")
		}
		if err := removeMember(ctx, t, member); err != nil {
			return err
		}
		listed = false
	}
	// A member that has lost its log may have left its database, which the new one must not start on.
	if _, installed := have.Stamps[string(component.Etcd)]; !listed && (have.EtcdData || installed) {
		if err := t.Remote.SetEtcdAside(ctx); err != nil {
			return err
		}
	}
	var seen facts.Etcd
	err = wait.Within(ctx, wait.APILimit, func(ctx context.Context) error {
		return guarded(ctx, func(seen facts.Etcd) error { return canAdd(t, seen) },
			func(ctx context.Context, check func(facts.Etcd) error) (err error) {
				seen, err = t.Etcd.AddLearner(ctx, t.EtcdEndpoints(), t.Address(), check)
				return err
			})
	})
	if err != nil {
		return err
	}
	var peers []string
	for _, member := range seen.Members {
		if member.PeerURL != facts.PeerURL(t.Address()) {
			peers = append(peers, member.Name+"="+member.PeerURL)
		} else if member.Name != "" && member.Name != t.Host {
			return fmt.Errorf("etcd's member %s has this host's address; remove that member first", member.Name)
		}
	}
	return startMember(ctx, t, o, strings.Join(append(peers, t.Host+"="+facts.PeerURL(t.Address())), ","), "existing")
}

// InitialCluster is the value of etcd's --initial-cluster.
func InitialCluster(members map[string]netip.Addr) string {
	var peers []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		peers = append(peers, name+"="+facts.PeerURL(members[name]))
	}
	return strings.Join(peers, ",")
}

// startMember gives the flags of a first start only to a member that has no data.
func startMember(ctx context.Context, t *run.Task, o *op.Add, peers, clusterState string) error {
	err := install.Converge(ctx, t, o.Components, func(change *machine.Change) {
		if change.Name == component.Etcd && peers != "" && !t.Remote.Facts().EtcdData {
			change.Restart = true
			change.Bootstrap = fmt.Sprintf("ETCD_INITIAL_CLUSTER=%s\nETCD_INITIAL_CLUSTER_STATE=%s\n"+
				"ETCD_INITIAL_CLUSTER_TOKEN=%s\n", peers, clusterState, t.Layout.ClusterID)
		}
	})
	if err != nil {
		return err
	}
	return install.AwaitHealth(ctx, t, component.Etcd, facts.Health{})
}
