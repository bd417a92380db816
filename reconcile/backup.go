package reconcile

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// ErrKept means that a file stays as it is, because a backup in its place would lose what it holds.
var ErrKept = errors.New("it is not replaced")

// Backup encrypts the state for the age recipients, and checks that the result opens. It needs no lock, and no
// identity. The warnings say what it lacks.
func (r *Reconciler) Backup(to io.Writer) (warnings []string, err error) {
	return r.backup(to, r.worthSaving)
}

func (r *Reconciler) backup(to io.Writer, admit func(*statestore.Backup) error) (warnings []string, err error) {
	history := r.store.History()
	if err := r.store.Backup(to, history, admit, r.options.AgeRecipients...); err != nil {
		return nil, err
	}
	if err := history.Err(); err != nil {
		warnings = []string{"the backup lacks a part of the history: " + err.Error()}
	}
	return warnings, nil
}

func (r *Reconciler) worthSaving(content *statestore.Backup) error {
	if content.State.Cluster.Phase == "" {
		return fmt.Errorf("the state in %s has no cluster, so there is nothing to back up; check --state", r.store)
	}
	return checkSecrets(content.State, content.Secret)
}

// SaveBackup writes a backup to a file. What stood there stays until the new file is on disk, and has been read back.
func (r *Reconciler) SaveBackup(name string) (warnings []string, err error) {
	// Otherwise the link would be replaced, and the file that it leads to would grow old unnoticed.
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	file := &verifiedFile{name: name, sum: sha256.New()}
	defer file.discard()
	warnings, err = r.backup(file, func(content *statestore.Backup) error {
		if err := r.worthSaving(content); err != nil {
			return err
		}
		if err := r.mayReplace(name, content); err != nil {
			return err
		}
		return file.explain(file.create())
	})
	if err != nil {
		return nil, err
	}
	return warnings, file.explain(file.install())
}

// verifiedFile takes the place of another only once it has read back as it was written.
type verifiedFile struct {
	name    string
	pending *renameio.PendingFile
	sum     hash.Hash
}

func (f *verifiedFile) create() (err error) {
	f.pending, err = renameio.NewPendingFile(f.name, renameio.WithTempDir(filepath.Dir(f.name)),
		renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	return err
}

func (f *verifiedFile) Write(data []byte) (int, error) {
	return io.MultiWriter(f.pending, f.sum).Write(data)
}

func (f *verifiedFile) install() error {
	read := sha256.New()
	if _, err := io.Copy(read, io.NewSectionReader(f.pending, 0, math.MaxInt64)); err != nil {
		return err
	}
	if !bytes.Equal(read.Sum(nil), f.sum.Sum(nil)) {
		return errors.New("it does not read back as it was written")
	}
	return f.pending.CloseAtomicallyReplace()
}

func (f *verifiedFile) discard() {
	if f.pending != nil {
		// It only removes the temporary file after a failure.
		_ = f.pending.Cleanup()
	}
}

func (f *verifiedFile) explain(err error) error {
	if err != nil {
		return fmt.Errorf("cannot write the backup to %s: %w", f.name, err)
	}
	return nil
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
	if _, overtaken := overtakenIn(r.lastReadablePass()); overtaken {
		return keep("may be newer than this state, which its last pass found to be out of date")
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := statestore.ReadBackupHead(file, r.options.AgeIdentities...)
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

// lastReadablePass is zero if there is none. The history has the last pass too, unless that repeated the one before.
func (r *Reconciler) lastReadablePass() state.Pass {
	if last, _ := r.store.LastPass(); last != nil {
		return *last
	}
	for pass := range r.store.History().Backward() {
		return pass
	}
	return state.Pass{}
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
