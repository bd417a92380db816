// Package snapshot keeps etcd snapshots in a folder, with copies in an S3
// bucket. It must not talk to etcd or to hosts: callers bring the bytes.
//
// A snapshot is NAME.db, as etcd sent it, with NAME.json and perhaps
// NAME.keys.age beside it. It exists when its .db file does, so that file is
// published last and deleted first.
package snapshot

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"filippo.io/age"

	"keelson.dev/keelson/spec"
)

// Errors to match with errors.Is.
var (
	ErrExists   = errors.New("already exists")
	ErrNotFound = errors.New("not found")
	ErrDamaged  = errors.New("damaged")
	// ErrNewer is metadata in a format that this release does not know.
	ErrNewer = errors.New("written by a newer Keelson")
	// ErrCopy leaves the local snapshot as it is. Sync tries the copy again.
	ErrCopy = errors.New("not copied to S3")
)

// The values of Info.Places.
const (
	PlaceLocal = "local"
	PlaceS3    = "s3"
)

// Options says where snapshots are kept, and who can read their keys.
type Options struct {
	Dir string
	// S3 may be nil.
	S3 *spec.S3
	// AccessKey and SecretKey are the values of the variables that S3 names.
	AccessKey, SecretKey string
	// Recipients can read the keys in new snapshots. With none, no keys are stored.
	Recipients []age.Recipient
	// Identities open the keys in fetched snapshots.
	Identities []age.Identity
}

// Info describes a snapshot. One without metadata has only Name, Time, Size and Places.
type Info struct {
	Name        string       `json:"name"`
	Time        time.Time    `json:"time"`
	Size        int64        `json:"size"`
	ClusterID   string       `json:"clusterID,omitempty"`
	ClusterName string       `json:"clusterName,omitempty"`
	Etcd        spec.Version `json:"etcd,omitzero"`
	Kubernetes  spec.Version `json:"kubernetes,omitzero"`
	// KeyIDs has the ID of the key that was current for each purpose.
	KeyIDs      []string `json:"keyIDs,omitempty"`
	CarriesKeys bool     `json:"carriesKeys"`
	// Places holds PlaceLocal, PlaceS3 or both. Callers add host names.
	Places []string `json:"places"`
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
	local      folder
	remote     *bucket // nil without S3
	recipients []age.Recipient
	identities []age.Identity
}

// Open creates and contacts nothing.
func Open(options Options) (*Store, error) {
	if options.Dir == "" {
		return nil, errors.New("no folder is named for snapshots")
	}
	s := &Store{local: folder(options.Dir), recipients: options.Recipients, identities: options.Identities}
	if options.S3 != nil {
		var err error
		if s.remote, err = newBucket(*options.S3, options.AccessKey, options.SecretKey); err != nil {
			return nil, err
		}
	}
	return s, nil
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
		return fmt.Errorf("%q is not a snapshot name; use 1 to %d letters, digits and . _ : + -, starting with a letter or digit", name, maxName)
	}
	if strings.HasSuffix(name, dataSuffix) {
		return fmt.Errorf("%q is not a snapshot name; leave off %s", name, dataSuffix)
	}
	return nil
}
