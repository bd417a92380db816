package reconcile

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// These name the copies of snapshots among the held work.
const (
	uploadWork  = "copy snapshots to S3"
	collectWork = "collect snapshots"
)

// snapshots opens the store beside the state. cluster may be nil.
func (r *Reconciler) snapshots(cluster *spec.Cluster) (*snapshot.Store, error) {
	dir, err := snapshotDir(r.store)
	if err != nil {
		return nil, err
	}
	options := snapshot.Options{
		Dir: dir, Cache: r.store.Branch() != "", Readers: r.store.Readers, Identities: r.options.AgeIdentities,
	}
	if cluster != nil {
		options.ClusterName = cluster.Name
	}
	if s3 := bucketOf(cluster); s3 != nil {
		options.S3 = s3
		options.AccessKey = os.Getenv(s3.AccessKey.FromEnv)
		options.SecretKey = os.Getenv(s3.SecretKey.FromEnv)
		options.SessionToken = os.Getenv(s3.SessionToken.FromEnv)
	}
	return snapshot.Open(options)
}

// snapshotDir is in the user's cache for a state in git, which cannot take files of that size.
func snapshotDir(store *statestore.Store) (string, error) {
	if store.Branch() == "" {
		return filepath.Join(store.String(), "snapshots"), nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a directory for snapshots: %w; set XDG_CACHE_HOME", err)
	}
	digest := sha256.Sum256([]byte(store.String()))
	return filepath.Join(cache, "keelson", "snapshots", hex.EncodeToString(digest[:12])), nil
}

func bucketOf(cluster *spec.Cluster) *spec.S3 {
	if cluster == nil || cluster.Etcd.Snapshots == nil {
		return nil
	}
	return cluster.Etcd.Snapshots.S3
}

// openBucket keeps a store from pass to pass. Each new one would leave its idle connections to the bucket behind.
type openBucket struct {
	settings spec.S3
	store    *snapshot.Store
}

func (b *openBucket) open(r *Reconciler, cluster *spec.Cluster) (_ *snapshot.Store, err error) {
	if settings := *cmp.Or(bucketOf(cluster), &spec.S3{}); b.store == nil || b.settings != settings {
		b.settings = settings
		b.store, err = r.snapshots(cluster)
	}
	return b.store, err
}

// findSnapshot fetches a snapshot for a restore, from any place. current is the state before the restore.
func (p *pass) findSnapshot(
	ctx context.Context, ref string, current *state.State, cluster *spec.Cluster,
) (snapshot.Snapshot, error) {
	store, err := p.snapshots(cluster)
	if err != nil {
		return snapshot.Snapshot{}, err
	}
	saved, err := p.fleet.FetchSnapshot(ctx, store, ref, current, p.keys)
	if err != nil {
		return saved, err
	}
	if saved.Suspect != "" {
		p.warn("%s is marked %s: the member that it was taken from may have had old or wrong data",
			saved.Name, saved.Suspect)
	}
	// A restore can take the cluster back to older releases.
	if current.Cluster.Phase.Exists() {
		if err := p.fleet.DescribeHostSnapshots(ctx, current, p.keys); err != nil {
			p.warn("record the versions of the scheduled snapshots: %v", err)
		}
	}
	return saved, nil
}

// copySnapshots collects the newest scheduled snapshot off the hosts, and copies
// to the bucket what it lacks. With nothing new, it asks no host and writes nothing.
func (p *pass) copySnapshots(ctx context.Context) {
	current := p.writer.Snapshot()
	// Pruning could take the very snapshot that is being restored.
	if current.Cluster.Phase != state.Running || current.Cluster.Restore != nil || p.stopped() {
		return
	}
	cluster, own := current.Accepted.Spec, executor.SnapshotOwner(current, p.keys)
	store, err := p.bucket.open(p.Reconciler, cluster)
	if err != nil {
		p.holdCopies(uploadWork, err)
		return
	}
	var collected []string
	if cluster.Etcd.Scheduled() {
		collected, err = p.collect(ctx, store, current)
		p.holdCopies(collectWork, err)
	}
	p.holdCopies(uploadWork, store.Sync(ctx, own))
	var problems []error
	for _, kind := range collected {
		problems = append(problems, store.Prune(ctx, own, kind, cluster.Etcd.Snapshots.Keep))
	}
	if !store.Lasts() {
		problems = append(problems, p.catalogSnapshots(ctx, store))
	}
	if err := errors.Join(problems...); err != nil {
		p.warn("snapshots: %v", err)
	}
}

// holdCopies keeps a pass from exit 0 while backups are not where people count on them.
func (p *pass) holdCopies(work string, err error) {
	if errors.Is(err, snapshot.ErrNoReader) {
		err = snapshot.ErrNoReader
	}
	if err != nil {
		p.record.Held = append(p.record.Held, state.HeldWork{
			Work: work, Reason: err.Error(), Kind: string(diff.Waiting),
		})
	}
}

// scheduledOn lists by their names alone the snapshots that a host's timer has taken.
func scheduledOn(have facts.Host, clusterID string) (infos []snapshot.Info) {
	for _, path := range have.Snapshots {
		name, ours := strings.CutPrefix(path, clusterID+"/")
		if info, scheduled := snapshot.ParseScheduled(name); ours && scheduled {
			infos = append(infos, info)
		}
	}
	return infos
}

// toCollect picks, of each host's snapshots, the newest of a kind if it is newer than all
// that are held, and puts the newest first. A suspect one must be newer than every good one too.
func toCollect(onHosts [][]snapshot.Info, held []snapshot.Info, kind string, now time.Time) (wanted []snapshot.Info) {
	// One from a clock that was far ahead would pass for the newest for ever.
	plausible := func(info snapshot.Info) bool { return info.Time.Before(now.Add(time.Hour)) }
	var since time.Time
	for _, info := range held {
		if of := snapshot.Kind(info.Name); plausible(info) && (of == kind || of == snapshot.Scheduled) {
			since = later(since, info.Time)
		}
	}
	for _, info := range slices.Concat(onHosts...) {
		if plausible(info) && kind == snapshot.ScheduledSuspect && info.Suspect == "" {
			since = later(since, info.Time)
		}
	}
	newestFirst := func(a, b snapshot.Info) int {
		return cmp.Or(b.Time.Compare(a.Time), strings.Compare(b.Name, a.Name))
	}
	for _, infos := range onHosts {
		infos = slices.DeleteFunc(slices.Clone(infos), func(info snapshot.Info) bool {
			return snapshot.Kind(info.Name) != kind || !plausible(info) || !info.Time.After(since)
		})
		if len(infos) > 0 {
			wanted = append(wanted, slices.MinFunc(infos, newestFirst))
		}
	}
	slices.SortFunc(wanted, newestFirst)
	return wanted
}

// collect returns the kinds of which it has brought a new snapshot.
func (p *pass) collect(ctx context.Context, store *snapshot.Store, current *state.State) (kinds []string, err error) {
	clusterID := current.Cluster.ID
	var onHosts [][]snapshot.Info
	for name := range current.Hosts {
		if have, reached := p.seen.Member(current, name); reached && len(have.Snapshots) > 0 {
			onHosts = append(onHosts, scheduledOn(have, clusterID))
		}
	}
	// One that cannot be read counts as missing, and a sound copy replaces it.
	held, _ := store.ListLocal(ctx)
	held = slices.DeleteFunc(held, func(info snapshot.Info) bool { return info.ClusterID != clusterID })
	for _, kind := range []string{snapshot.Scheduled, snapshot.ScheduledSuspect} {
		for _, info := range toCollect(onHosts, held, kind, time.Now()) {
			ref := snapshot.Qualify(info.Name, current.Cluster)
			// A runner with no disk would download it again in every job.
			if !store.Lasts() && store.Copied(ctx, ref) {
				break
			}
			failed := p.fleet.ImportSnapshot(ctx, store, ref, current, p.keys)
			if failed == nil {
				kinds = append(kinds, kind)
				break
			}
			// The timer may have pruned it since the probe, for a newer one.
			if !errors.Is(failed, snapshot.ErrNotFound) {
				err = errors.Join(err, fmt.Errorf("collect %s: %w", info.Name, failed))
			}
		}
	}
	return kinds, err
}

// NewestSnapshots gives the time of the cluster's newest good snapshot beside the state, and on each host that was
// seen. One that cannot be listed counts as missing.
func (r *Reconciler) NewestSnapshots(
	ctx context.Context, current *state.State, seen facts.Observation,
) (local time.Time, onHosts map[string]time.Time) {
	if store, err := r.snapshots(nil); err == nil {
		saved, _ := store.ListLocal(ctx)
		others := func(info snapshot.Info) bool { return info.ClusterID != current.Cluster.ID }
		local = newestGood(slices.DeleteFunc(saved, others))
	}
	onHosts = map[string]time.Time{}
	for name := range current.Hosts {
		if have, reached := seen.Member(current, name); reached {
			onHosts[name] = newestGood(scheduledOn(have, current.Cluster.ID))
		}
	}
	return local, onHosts
}

func newestGood(infos []snapshot.Info) (newest time.Time) {
	for _, info := range infos {
		if info.Suspect == "" {
			newest = later(newest, info.Time)
		}
	}
	return newest
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
