package reconcile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"keelson.dev/keelson/state/statestore"
)

// Move is where a state went, and what it left behind.
type Move struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Warnings []string `json:"warnings,omitempty"`
}

// Encryption is who can read a state's secrets, and where older copies of them remain.
type Encryption struct {
	Readers  []string `json:"readers"`
	Warnings []string `json:"warnings,omitempty"`
}

// OpenState opens another location with this reconciler's credentials and keys. It contacts nothing.
func (r *Reconciler) OpenState(location string) (*statestore.Store, error) {
	return r.options.OpenState(location)
}

// MoveState moves the state to another store. Snapshots stay where they are.
func (r *Reconciler) MoveState(to *statestore.Store) (Move, error) {
	oldDir, err := snapshotDir(r.store)
	if err != nil {
		return Move{}, err
	}
	newDir, err := snapshotDir(to)
	if err != nil {
		return Move{}, err
	}
	if err := r.store.Move(to); err != nil {
		return Move{}, err
	}
	moved := Move{From: r.store.String(), To: to.String(), Warnings: oldSecrets(r.store)}
	if left, err := os.ReadDir(oldDir); len(left) > 0 || err != nil && !os.IsNotExist(err) {
		moved.Warnings = append(moved.Warnings,
			fmt.Sprintf("the snapshots are still in %s; move them to %s, where Keelson now looks", oldDir, newDir))
	}
	return moved, nil
}

// EncryptState encrypts the secrets for the age identities and recipients, and for nobody else.
func (r *Reconciler) EncryptState() (Encryption, error) {
	writer, err := r.store.Lock(statestore.LockOptions{})
	if err != nil {
		return Encryption{}, err
	}
	defer writer.Close()
	before, err := r.store.ReaderNames()
	if err != nil {
		return Encryption{}, err
	}
	readers, err := writer.Encrypt()
	done := Encryption{Readers: readers, Warnings: oldSecrets(r.store)}
	for _, reader := range before {
		if !slices.Contains(readers, reader) {
			done.Warnings = append(done.Warnings,
				reader+" can no longer read the secrets; --age-recipient lets it in again")
		}
	}
	return done, err
}

// oldSecrets says where copies of the secrets stand that Keelson no longer uses.
func oldSecrets(store *statestore.Store) []string {
	if store.Branch() != "" {
		return []string{
			fmt.Sprintf("the history of %s still has the secrets, for those who could read them before", store),
		}
	}
	// The directory has just been written to, so it can be listed.
	entries, _ := os.ReadDir(store.String())
	var warnings []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "replaced-") {
			warnings = append(warnings, filepath.Join(store.String(), entry.Name())+
				" still has the secrets as they were; delete it when you no longer need it")
		}
	}
	return warnings
}
