package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quorum"
	"keelson.dev/keelson/state"
)

// ErrNoRecovery is why etcd must not, or cannot, be recovered from a member.
var ErrNoRecovery = errors.New("etcd is not recovered")

func noRecovery(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrNoRecovery, fmt.Sprintf(format, args...))
}

// Survivor is what an etcd host has left of the data.
type Survivor = executor.Survivor

// EtcdRecovery is what `etcd recover` would do.
type EtcdRecovery struct {
	Source Survivor
	// Others are the remaining etcd hosts, the newest first.
	Others []Survivor
}

// Hosts is what a request for this recovery carries: the source, and then those whose newer data is given up.
func (r EtcdRecovery) Hosts() []string {
	hosts := []string{r.Source.Host}
	for _, other := range r.Others {
		if other.Ahead(r.Source) {
			hosts = append(hosts, other.Host)
		}
	}
	return hosts
}

// PlanRecovery compares what the etcd hosts have left. Without a host to start from, it takes the newest.
// It changes nothing, and takes no lock.
func (r *Reconciler) PlanRecovery(ctx context.Context, current *state.State, from string) (EtcdRecovery, error) {
	if current.Cluster.Phase != state.Running {
		return EtcdRecovery{}, errors.New("there is no running cluster")
	}
	fleet, seen, err := r.look(ctx, current)
	if err != nil {
		return EtcdRecovery{}, err
	}
	if err := mayRecover(current, seen.Etcd); err != nil {
		return EtcdRecovery{}, err
	}
	survivors, err := fleet.Survivors(ctx, current)
	if err != nil {
		return EtcdRecovery{}, err
	}
	return chooseSource(survivors, from)
}

// mayRecover allows a recovery only on proof that quorum is lost. One that has begun may always go on.
func mayRecover(current *state.State, etcd facts.Etcd) error {
	switch restore := current.Cluster.Restore; {
	case restore != nil && restore.From != "":
		return nil
	case restore != nil:
		return noRecovery("the restore of %s has begun; `keelson reconcile --once` finishes it", restore.Snapshot)
	case etcd.HasQuorum():
		return noRecovery(
			"it has quorum, so no data is at risk; `keelson reconcile --once` repairs or replaces single members")
	case !etcd.Quorum.Known():
		return noRecovery("its quorum is unknown (%s); %s", etcd.Quorum.Why(), quorum.Advice(etcd.Quorum))
	}
	return nil
}

// chooseSource takes the survivors with the newest first.
func chooseSource(survivors []Survivor, from string) (EtcdRecovery, error) {
	var problems []string
	clusters := map[uint64]bool{}
	for _, survivor := range survivors {
		if survivor.Problem != "" {
			problems = append(problems, survivor.Host+": "+survivor.Problem)
		} else {
			clusters[survivor.Cluster] = true
		}
	}
	i := slices.IndexFunc(survivors, func(s Survivor) bool { return s.Host == from || from == "" && s.Problem == "" })
	switch {
	case len(clusters) == 0:
		return EtcdRecovery{}, noRecovery(
			"no etcd host that answers has usable data; bring one back, or run `keelson snapshot restore`:\n%s",
			strings.Join(problems, "\n"))
	case i < 0:
		return EtcdRecovery{}, noRecovery("%s is no etcd host of the cluster", from)
	case survivors[i].Problem != "":
		return EtcdRecovery{}, noRecovery("%s cannot be started from: %s", from, survivors[i].Problem)
	case from == "" && len(clusters) > 1:
		var lines []string
		for _, s := range survivors {
			if s.Problem == "" {
				lines = append(lines, fmt.Sprintf("%s: cluster %x, term %d, entry %d",
					s.Host, s.Cluster, s.Term, s.Index))
			}
		}
		return EtcdRecovery{},
			noRecovery("the hosts have data of different etcd clusters, as when a disk is from before a restore, "+
				"so none is known to be the newest; choose one with --from:\n%s", strings.Join(lines, "\n"))
	}
	return EtcdRecovery{Source: survivors[i], Others: slices.Delete(slices.Clone(survivors), i, i+1)}, nil
}

// recoveryFor gives the recovery that a request asks for, or why it may not begin.
func recoveryFor(request state.Request, current *state.State, etcd facts.Etcd) (*state.Restore, *state.Refusal, error) {
	if len(request.Hosts) == 0 {
		return nil, nil, errors.New("the request to recover etcd names no host; run `keelson etcd recover` again")
	}
	if err := mayRecover(current, etcd); err != nil {
		refusal := &state.Refusal{Guard: "etcd-recover", Message: err.Error() + "."}
		return nil, refusal, nil //nolint:nilerr // It is a refusal.
	}
	restore := &state.Restore{
		Request: request.ID, From: request.Hosts[0], Discard: request.Hosts[1:], Token: randomID(),
	}
	if begun := current.Cluster.Restore; begun != nil {
		// What a host has done for the earlier request is found by its token.
		restore.Token = begun.Token
	}
	return restore, nil, nil
}
