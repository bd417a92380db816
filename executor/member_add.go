package executor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/quorum"
)

func (t *task) addMember(ctx context.Context, o *op.Add) error {
	if o.Founders != nil {
		return t.startMember(ctx, o, initialCluster(o.Founders), "new")
	}
	var err error
	if t.mayResume(ctx) {
		err = t.startMember(ctx, o, "", "")
	} else {
		err = t.startLearner(ctx, o)
	}
	if err != nil {
		return err
	}
	member, listed, err := t.withQuorum(ctx)
	if err != nil || !member.Learner && listed {
		return err
	}
	t.report("waiting for the learner to catch up")
	return within(ctx, catchUpLimit, func(ctx context.Context) error {
		return guarded(ctx, t.canAdd, func(ctx context.Context, check func(facts.Etcd) error) error {
			return t.etcd.Promote(ctx, t.etcdEndpoints(), member.ID, check)
		})
	})
}

// mayResume reports whether the host is a voter with its data. That needs no quorum to start, and quorum may need it.
func (t *task) mayResume(ctx context.Context) bool {
	if !t.host.Facts().EtcdData {
		return false
	}
	seen, member, listed := t.findMember(ctx)
	return listed && !member.Learner || len(seen.Members) == 0
}

func (t *task) canAdd(seen facts.Etcd) error { return quorum.CanAdd(seen, facts.PeerURL(t.address())) }

func (t *task) startLearner(ctx context.Context, o *op.Add) error {
	member, listed, err := t.withQuorum(ctx)
	if err != nil {
		return err
	}
	have := t.host.Facts()
	if listed && (member.PeerURL != facts.PeerURL(t.address()) || member.Name != "" && !have.EtcdData) {
		if !member.Learner {
			return errors.New("its member has started before and has no data now, so it must leave etcd first; the next pass does that")
		}
		if err := t.expel(ctx, member); err != nil {
			return err
		}
		listed = false
	}
	// A member that has lost its log may have left its database, which the new one must not start on.
	if _, installed := have.Stamps[string(component.Etcd)]; !listed && (have.EtcdData || installed) {
		if err := t.host.SetEtcdAside(ctx); err != nil {
			return err
		}
	}
	var seen facts.Etcd
	err = within(ctx, apiLimit, func(ctx context.Context) error {
		return guarded(ctx, t.canAdd, func(ctx context.Context, check func(facts.Etcd) error) (err error) {
			seen, err = t.etcd.AddLearner(ctx, t.etcdEndpoints(), t.address(), check)
			return err
		})
	})
	if err != nil {
		return err
	}
	var peers []string
	for _, member := range seen.Members {
		if member.PeerURL != facts.PeerURL(t.address()) {
			peers = append(peers, member.Name+"="+member.PeerURL)
		} else if member.Name != "" && member.Name != t.Host {
			return fmt.Errorf("etcd's member %s has this host's address; remove that member first", member.Name)
		}
	}
	return t.startMember(ctx, o, strings.Join(append(peers, t.Host+"="+facts.PeerURL(t.address())), ","), "existing")
}

func initialCluster(members map[string]netip.Addr) string {
	var peers []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		peers = append(peers, name+"="+facts.PeerURL(members[name]))
	}
	return strings.Join(peers, ",")
}

// startMember gives the flags of a first start only to a member that has no data.
func (t *task) startMember(ctx context.Context, o *op.Add, peers, clusterState string) error {
	err := t.converge(ctx, o.Components, func(change *machine.Change) {
		if change.Name == component.Etcd && peers != "" && !t.host.Facts().EtcdData {
			change.Restart = true
			change.Bootstrap = fmt.Sprintf("ETCD_INITIAL_CLUSTER=%s\nETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER_TOKEN=%s\n", peers, clusterState, t.Layout.ClusterID)
		}
	})
	if err != nil {
		return err
	}
	return t.awaitHealth(ctx, component.Etcd, facts.Health{})
}
