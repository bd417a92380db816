package reconcile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state/statestore"
)

// ErrKept means that a file stays as it is, because a backup in its place would lose what it holds.
var ErrKept = errors.New("it is not replaced")

// Backup is an encrypted backup that has been opened again, and holds all that a recovery needs.
type Backup struct {
	File    []byte
	content *statestore.Backup
}

// Backup encrypts the state for the age recipients. It needs no lock, and no identity for the check.
func (r *Reconciler) Backup() (Backup, error) {
	var file bytes.Buffer
	content, err := r.store.Backup(&file, r.options.AgeRecipients...)
	if err != nil {
		return Backup{}, err
	}
	if content.State.Cluster.Phase == "" {
		return Backup{}, fmt.Errorf("the state in %s has no cluster, so there is nothing to back up; check --state",
			r.store)
	}
	if err := checkSecrets(content.State, content.Secret); err != nil {
		return Backup{}, err
	}
	return Backup{file.Bytes(), content}, nil
}

// SaveBackup writes the backup to a file. What stood there stays until the new file is on disk, and has been read back.
func (r *Reconciler) SaveBackup(backup Backup, name string) error {
	// Otherwise the link would be replaced, and the file that it leads to would grow old unnoticed.
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	if err := r.mayReplace(name, backup.content); err != nil {
		return err
	}
	if err := writeVerified(name, backup.File); err != nil {
		return fmt.Errorf("cannot write the backup to %s: %w", name, err)
	}
	return nil
}

func writeVerified(name string, data []byte) error {
	pending, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)),
		renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // It only removes the temporary file after a failure.
	if _, err := pending.Write(data); err != nil {
		return err
	}
	written, err := os.ReadFile(pending.Name())
	if err != nil {
		return err
	}
	if !bytes.Equal(written, data) {
		return errors.New("it does not read back as it was written")
	}
	return pending.CloseAtomicallyReplace()
}

// mayReplace can tell an earlier backup from another age file only with an identity that opens it.
func (r *Reconciler) mayReplace(name string, next *statestore.Backup) error {
	keep := func(why string) error { return fmt.Errorf("%s %s, so %w; name another file", name, why, ErrKept) }
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return keep("is not a regular file")
	case info.Size() == 0:
		return nil
	}
	if last, err := r.store.LastPass(); err == nil && last != nil {
		if _, overtaken := overtakenIn(*last); overtaken {
			return keep("may be newer than this state, which its last pass found to be out of date")
		}
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := statestore.ReadBackup(file, r.options.AgeIdentities...)
	switch phase := next.State.Cluster.Phase; {
	case errors.Is(err, statestore.ErrNoBackup):
		return keep("is not a backup of Keelson's state")
	case errors.Is(err, versioned.ErrNewer):
		return keep("was written by a newer Keelson")
	case !phase.Exists() && (err != nil || old.State.Cluster.Phase.Exists()):
		return keep(fmt.Sprintf("may be the backup of a running cluster, and the one in this state is %s", phase))
	case err != nil:
		// It is damaged, or for a key that is rightly kept elsewhere.
		return nil
	}
	if keys := pki.SecretName(old.State.Cluster.ID); old.Secrets[keys] != nil && next.Secrets[keys] == nil {
		return keep("has the keys of another cluster, " + old.State.Cluster.ID)
	}
	if held := old.State.Fence.Epoch; held.Serial > next.State.Fence.Epoch.Serial {
		return keep("is newer than this state: it is of " + held.Origin())
	}
	return nil
}

// readBackup opens a backup for a recovery. It refuses one that is not whole, or is not of the cluster that is meant.
func (r *Reconciler) readBackup(ctx context.Context, file io.Reader) (*statestore.Backup, error) {
	backup, err := statestore.ReadBackup(file, r.options.AgeIdentities...)
	if err != nil {
		return nil, err
	}
	err = backup.State.CheckMeaning()
	if err == nil {
		err = checkSecrets(backup.State, backup.Secret)
	}
	if err == nil && backup.State.Cluster.Phase == "" {
		err = errors.New("it holds no cluster")
	}
	if err != nil {
		return nil, fmt.Errorf("the backup cannot be used, so take an earlier one or recover from the hosts: %w", err)
	}
	return backup, r.checkSameCluster(ctx, backup.State, "the backup")
}
