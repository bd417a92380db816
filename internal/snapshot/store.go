// Package snapshot keeps etcd snapshots in a directory, with copies in an S3
// bucket. It must not talk to etcd or to hosts: callers bring the bytes.
//
// A snapshot is NAME.db, as etcd sent it, with NAME.json and perhaps
// NAME.keys.age beside it. It exists when its .db file does, so that file is
// published last and deleted first. The bucket gets it encrypted, as
// NAME@CLUSTER-ID.db.age, so that clusters which share one never share an object.
package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"filippo.io/age"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state/statestore"
)

// Errors to match with errors.Is.
var (
	ErrExists   = errors.New("already exists")
	ErrNotFound = errors.New("not found")
	ErrDamaged  = errors.New("damaged")
	// ErrCopy leaves the local snapshot as it is. Sync tries the copy again.
	ErrCopy = errors.New("not copied to S3")
	// ErrNoReader holds an upload. The text says why, and how to go on.
	ErrNoReader = errors.New("snapshots go to S3 only encrypted, and there is no key to encrypt them for; " +
		"give Keelson --age-recipient, a public key such as `age-keygen` makes")
)

// The values of Info.Places.
const (
	PlaceLocal = "local"
	PlaceS3    = "s3"
	// PlaceElsewhere is the directory of another machine that has run Keelson.
	PlaceElsewhere = "elsewhere"
)

// Options says where snapshots are kept, and who can read their keys.
type Options struct {
	Dir string
	// Cache is set when Dir cannot be relied on to outlive the process, as on a CI runner.
	Cache bool
	// S3 may be nil.
	S3 *spec.S3
	// These are the values of the variables that S3 names.
	AccessKey, SecretKey, SessionToken string
	// ClusterName decides between snapshots of one name, where no cluster's ID does.
	ClusterName string
	// Readers says who can read the keys in new snapshots, and their copies in S3.
	// With none, no keys are stored and nothing is uploaded. It may be nil.
	Readers func() (statestore.Readers, error)
	// Identities open what is fetched.
	Identities []age.Identity
}

// Owner is the cluster that a caller speaks for.
type Owner struct {
	ClusterID string
	// Restored names the cluster's last restore. A cluster that is restored
	// from another's snapshot has that one's ID, and only this tells the two apart.
	Restored string
	// Keys are the cluster's, encoded.
	Keys []byte
}

// Info describes a snapshot. One without metadata has only Name, Time, Size and Places.
type Info struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Description
	CarriesKeys bool `json:"carriesKeys"`
	// Places holds PlaceLocal, PlaceS3 or both. Callers add host names and PlaceElsewhere.
	Places []string `json:"places"`
	// File is where it stands in a directory: a path, after MACHINE: if that is another's.
	File string `json:"file,omitempty"`
}

// Description is what a restore must know of a snapshot. It goes with every copy.
type Description struct {
	Time        time.Time `json:"time"`
	ClusterID   string    `json:"clusterID,omitempty"`
	ClusterName string    `json:"clusterName,omitempty"`
	// Restored is that of its Owner.
	Restored string `json:"restored,omitempty"`
	// Etcd and Kubernetes are the newest releases that ran when it was taken.
	Etcd       spec.Version `json:"etcd,omitzero"`
	Kubernetes spec.Version `json:"kubernetes,omitzero"`
	// KeyIDs has the ID of the key that was current for each purpose.
	KeyIDs []string `json:"keyIDs,omitempty"`
	// Suspect is empty for a good snapshot.
	Suspect Suspicion `json:"suspect,omitempty"`
	// Upgrade is set on one that was taken for an upgrade.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Checksum is the SHA-256 that ends the .db file. It ties the two together.
	Checksum string `json:"checksum,omitempty"`
}

// Suspicion is why a snapshot may not hold the cluster's true data.
type Suspicion string

// The suspicions.
const (
	NoQuorum Suspicion = "no-quorum"
	Corrupt  Suspicion = "corrupt"
)

// Upgrade is the same for all snapshots that are taken on the way to one release.
type Upgrade struct {
	// Generation is the cluster's, which stays the same until the upgrade is complete.
	Generation int `json:"generation"`
	// Etcd and Kubernetes are where the upgrade goes.
	Etcd       spec.Version `json:"etcd,omitzero"`
	Kubernetes spec.Version `json:"kubernetes,omitzero"`
}

// Snapshot is a snapshot that is ready to be restored.
type Snapshot struct {
	Info
	// Path is a verified local file, a plain etcd snapshot.
	Path string `json:"path"`
	// Keys is nil unless the snapshot carries keys and an identity opens them.
	Keys []byte `json:"-"`
}

// Store is safe for concurrent use, also by several processes.
type Store struct {
	local   directory
	remote  *bucket // nil without S3
	options Options
}

// Open creates and contacts nothing.
func Open(options Options) (*Store, error) {
	if options.Dir == "" {
		return nil, errors.New("no directory is named for snapshots")
	}
	s := &Store{local: directory(options.Dir), options: options}
	if options.S3 != nil {
		var err error
		if s.remote, err = newBucket(options); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Lasts reports whether the directory outlives the process.
func (s *Store) Lasts() bool { return !s.options.Cache }

// URL says where a snapshot's copy in S3 is.
func (s *Store) URL(info Info) string {
	return s.remote.path(info.Reference() + sealedSuffix)
}

func (s *Store) places() []place {
	if s.remote == nil {
		return []place{s.local}
	}
	return []place{s.local, s.remote}
}

// With the longest suffix, a name of this length still fits a file name.
const maxName = 200

// Colons and plus signs are for the timestamps in other tools' names.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:+-]*$`)

// CheckName says why a snapshot cannot have this name.
func CheckName(name string) error {
	if len(name) > maxName || !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a snapshot name; use 1 to %d letters, digits and . _ : + -, "+
			"starting with a letter or digit", name, maxName)
	}
	if strings.HasSuffix(name, dataSuffix) {
		return fmt.Errorf("%q is not a snapshot name; leave off %s", name, dataSuffix)
	}
	return nil
}
