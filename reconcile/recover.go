package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/fence"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

var errRecovered = errors.New("the state was recovered, and has accepted no commit since; " +
	"run `keelson reconcile --once` with --repo")

// Recovery is what a recovery of the state found.
type Recovery struct {
	ClusterID string   `json:"clusterID"`
	Hosts     []string `json:"hosts"`
	Paused    bool     `json:"paused"`
	// Fenced lists the hosts that now refuse every other copy of the state, and Replaces is the last that they heard
	// from.
	Fenced   []string     `json:"fenced"`
	Replaces *state.Epoch `json:"replaces,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
}

// recoverySource is what a recovery knows before it asks the hosts.
type recoverySource struct {
	// described is a cluster file that says where the hosts are. It need not be the newest.
	described *bundle.Bundle
	// backup is nil for a recovery from the hosts alone.
	backup *statestore.Backup
	search executor.Search
}

// RecoverFromHosts rebuilds the state and its keys from the hosts of the followed commit, and from the cluster's Nodes.
func (r *Reconciler) RecoverFromHosts(ctx context.Context) (Recovery, error) {
	target, _, err := r.head(ctx)
	if err == nil {
		// The commit is stored as the accepted one, from which hosts are repaired.
		err = checkUnlocked(target)
	}
	if err != nil {
		return Recovery{}, err
	}
	return r.recoverState(ctx, recoverySource{
		described: target, search: executor.Search{Cluster: target.Spec, Entries: target.Spec.Hosts},
	})
}

// RecoverBackup takes the keys and the history from a file that Backup wrote. What it says of hosts holds only
// until the next change, so those are asked.
func (r *Reconciler) RecoverBackup(ctx context.Context, file io.Reader) (Recovery, error) {
	backup, err := r.readBackup(ctx, file)
	if err != nil {
		return Recovery{}, err
	}
	backup.History = withoutOvertaken(backup.History)
	source, saved := recoverySource{backup: backup}, backup.State
	if !saved.Cluster.Phase.Exists() {
		return r.recoverState(ctx, source)
	}
	if source.described, err = bundle.Decode(backup.Secrets[bundle.SecretName(saved.Accepted.Digest)]); err != nil {
		return Recovery{}, err
	}
	source.described.Commit, source.described.Time = saved.Accepted.Commit, saved.Accepted.Time
	source.search.Cluster = source.described.Spec
	if source.search.Keys, err = pki.Parse(backup.Secrets[pki.SecretName(saved.Cluster.ID)]); err != nil {
		return Recovery{}, err
	}
	// The repository only adds places to look, and may be down too.
	if newest, _, err := r.head(ctx); err == nil && newest.Spec.Name == saved.Accepted.Spec.Name {
		source.search.Entries = slices.Clone(newest.Spec.Hosts)
	}
	for _, name := range slices.Sorted(maps.Keys(saved.Hosts)) {
		source.search.Entries = append(source.search.Entries, saved.Hosts[name].Entry)
	}
	source.search.Entries = append(source.search.Entries, saved.Accepted.Spec.Hosts...)
	return r.recoverState(ctx, source)
}

// withoutOvertaken leaves out the passes that found their state out of date: that was said of the copy which a
// recovery replaces.
func withoutOvertaken(history iter.Seq2[state.Pass, error]) iter.Seq2[state.Pass, error] {
	return func(yield func(state.Pass, error) bool) {
		for pass, err := range history {
			if _, overtaken := overtakenIn(pass); (!overtaken || err != nil) && !yield(pass, err) {
				return
			}
		}
	}
}

// recoverState installs a state that is true, paused, and the only one that the hosts obey. What stood there is set
// aside.
func (r *Reconciler) recoverState(ctx context.Context, source recoverySource) (found Recovery, err error) {
	// Two states would drive one cluster.
	if _, err := r.store.Read(); errors.Is(err, state.ErrMoved) {
		return found, err
	}
	writer, err := r.store.Lock(statestore.LockOptions{Recover: true})
	if err != nil {
		return found, err
	}
	defer writer.Close()
	whole, err := r.fenceAndRebuild(ctx, source, &found)
	if err != nil {
		return found, err
	}
	cluster := &whole.State.Cluster
	cluster.Approval = nil
	cluster.Paused = cmp.Or(cluster.Paused, &state.Pause{Since: time.Now().UTC(), Reason: "the state was recovered"})
	if cluster.Phase.Exists() {
		whole.State.Accepted.Recovered = true
	}
	found.ClusterID = cluster.ID
	found.Hosts = slices.Sorted(maps.Keys(whole.State.Hosts))
	found.Paused = true
	found.Fenced = append([]string{}, found.Fenced...)
	// These were made of another state, and a resume or an approval among them would undo the above.
	if err := r.store.ClearInbox(); err != nil {
		return found, err
	}
	return found, writer.Restore(whole)
}

// fenceAndRebuild looks at the hosts twice: another copy of the state may be changing them until it is shut out.
func (r *Reconciler) fenceAndRebuild(
	ctx context.Context, source recoverySource, found *Recovery,
) (*statestore.Backup, error) {
	if source.described == nil {
		return source.backup, nil
	}
	fleet, err := r.executor()
	var own state.Fence
	for attempt := 1; ; attempt++ {
		var recovered *executor.Recovered
		if err == nil {
			recovered, err = fleet.Recover(ctx, source.search)
		}
		if source.backup != nil && own.Epoch.Serial == 0 && (fleet == nil || errors.Is(err, executor.ErrNoMember)) {
			found.Warnings = []string{"no host could be asked, so this state is as old as its backup, and shuts out " +
				"no other; passes refuse it if the hosts turn out to be ahead: " + err.Error()}
			return source.backup, nil
		}
		if err != nil {
			return nil, err
		}
		newest := newestEpoch(recovered)
		fenced := newest.Same(own.Epoch) && own.Epoch.Serial > 0
		if !fenced && newest.Serial > 0 {
			found.Replaces = &newest
		}
		whole, warnings, failed := source.rebuild(recovered, found.Replaces)
		if failed != nil {
			return nil, failed
		}
		found.Warnings = warnings
		if fenced {
			whole.State.Fence = own
			whole.State.Apply(whole.State.Reach(found.Fenced))
			return whole, nil
		}
		const attempts = 5
		if attempt > attempts {
			return nil, fmt.Errorf("the hosts keep hearing from %s; stop that Keelson, and recover again",
				newest.Origin())
		}
		own = state.Fence{Epoch: r.newEpoch(whole.State), Sealed: true}
		own.Epoch.Serial = newest.Serial + 1
		whole.State.Fence = own
		if found.Fenced, err = fenceAll(ctx, fleet, whole.State); err != nil {
			return nil, err
		}
	}
}

// fenceAll gives every member that answers the state's epoch. Losing a race for it is no failure: the next look shows
// it.
func fenceAll(ctx context.Context, fleet *executor.Executor, rebuilt *state.State) ([]string, error) {
	machines := fleet.Machines()
	names := fence.Witnesses(rebuilt, machines)
	witnesses := len(names)
	for _, name := range slices.Sorted(maps.Keys(rebuilt.Hosts)) {
		answers := machines[facts.EndpointOf(rebuilt.Hosts[name].Entry)].Is(rebuilt.Cluster.ID, name)
		if answers && !slices.Contains(names[:witnesses], name) {
			names = append(names, name)
		}
	}
	reached, err := fleet.StoreEpoch(ctx, rebuilt, names)
	if _, raced := errors.AsType[*executor.OvertakenError](err); len(reached) == 0 && !raced {
		return nil, fmt.Errorf("another copy of the state could not be shut out, so nothing was recovered: %w",
			cmp.Or(err, errors.New("no member answers")))
	}
	slices.Sort(reached)
	return reached, nil
}

func newestEpoch(recovered *executor.Recovered) (newest state.Epoch) {
	for _, entry := range recovered.Entries {
		have := recovered.Hosts[entry.Name]
		if have.Is(recovered.Keys.ClusterID, entry.Name) && have.Epoch.Serial > newest.Serial {
			newest = have.Epoch
		}
	}
	return newest
}
