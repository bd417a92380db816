package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// suspectKept bounds the suspect snapshots of one kind, which are counted apart from the good ones.
const suspectKept = 2

// Expired picks what to delete of one cluster's snapshots of one kind in one place, given oldest first.
// The newest keep stay, and so does the way back from the last upgrade. A suspect one displaces only its like.
func Expired(infos []Info, keep int) (names []string) {
	for _, class := range []struct {
		suspect bool
		keep    int
	}{{false, keep}, {true, min(keep, suspectKept)}} {
		alike := slices.DeleteFunc(slices.Clone(infos), func(info Info) bool {
			return (info.Suspect != "") != class.suspect
		})
		pinned := beforeUpgrade(alike)
		for _, info := range alike[:max(0, len(alike)-class.keep)] {
			if !slices.Contains(pinned, info.Name) {
				names = append(names, info.Name)
			}
		}
	}
	return names
}

// beforeUpgrade names the snapshots from before the last upgrade. Each retry of an upgrade takes one more,
// perhaps with half of the hosts upgraded. The first is the one that the new release has surely not touched,
// and the last under the same versions has the most data. An upgrade that is given another target before it
// is complete is still the same upgrade, so the first for each target stays.
func beforeUpgrade(infos []Info) (names []string) {
	infos = slices.DeleteFunc(slices.Clone(infos), func(info Info) bool { return info.Upgrade == nil })
	attempts := map[Upgrade][]Info{}
	for _, info := range infos {
		if info.Upgrade.Generation == infos[len(infos)-1].Upgrade.Generation {
			attempts[*info.Upgrade] = append(attempts[*info.Upgrade], info)
		}
	}
	for _, taken := range attempts {
		first := taken[0]
		taken = slices.DeleteFunc(taken, func(info Info) bool {
			return info.Etcd != first.Etcd || info.Kubernetes != first.Kubernetes
		})
		names = append(names, first.Name, taken[len(taken)-1].Name)
	}
	return names
}

// Prune deletes, in each place, the owner's Expired snapshots of one
// Kind. It does so only after it has verified the newest there, which in S3 means reading
// all of it. A snapshot that its description does not show to be the owner's is neither counted
// nor deleted, and one whose description cannot be read is reported too.
func (s *Store) Prune(ctx context.Context, own Owner, kind string, keep int) error {
	if keep < 1 {
		return fmt.Errorf("prune snapshots: cannot keep %d; keep 1 or more", keep)
	}
	var problems []error
	for _, p := range s.places() {
		found, err := records(ctx, p, kind, own.ClusterID)
		found = slices.DeleteFunc(found, func(r record) bool { return Kind(r.name) != kind || !s.owns(own, p, r) })
		problems = append(problems, err, s.prune(ctx, p, found, keep))
	}
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("prune snapshots: %w", err)
	}
	return nil
}

func (s *Store) owns(own Owner, p place, r record) bool {
	// Without a checksum it has no description, and its cluster is only what a file's name says.
	if r.ClusterID != own.ClusterID || r.Checksum == "" {
		return false
	}
	if p == place(s.local) {
		return !r.sealed
	}
	// The cluster that this one was restored from may still run, and write to the same bucket.
	return r.Restored == own.Restored
}

func (s *Store) prune(ctx context.Context, p place, found []record, keep int) error {
	var infos []Info
	var newest record
	for _, r := range found {
		infos = append(infos, r.info())
		if r.Suspect == "" || newest.name == "" || newest.Suspect != "" {
			newest = r
		}
	}
	expired := Expired(infos, keep)
	if len(expired) == 0 {
		return nil
	}
	if err := s.check(ctx, p, newest); err != nil {
		return fmt.Errorf("older ones stay until a newer one is verified: %w", err)
	}
	if p == place(s.local) {
		// Otherwise a name could be saved again between the removals of its files.
		staging, err := s.local.begin(ctx)
		if err != nil {
			return err
		}
		defer staging.end()
	}
	for _, r := range found {
		if !slices.Contains(expired, r.name) {
			continue
		}
		files := []string{r.data(), r.stem + keysSuffix, r.stem + metadataSuffix}
		if p == place(s.local) {
			files = slices.Insert(files, 0, r.stem+damagedSuffix)
		}
		for _, name := range files {
			if err := p.remove(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}
