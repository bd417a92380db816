package statestore

import (
	"crypto/ed25519"
	"errors"
	"os"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

// as gives the same directory and disk to a process with other keys.
func (s *site) as(identity age.Identity, recipients ...age.Recipient) *site {
	other := *s
	other.Store = &Store{backend: s.backend, recipients: recipients}
	if identity != nil {
		other.identities = []age.Identity{identity}
	}
	return &other
}

// write takes the lock for one piece of work.
func (s *site) write(options LockOptions, work func(*Writer) error) {
	s.t.Helper()
	w, err := s.Lock(options)
	expect.OK(s.t, err)
	expect.OK(s.t, errors.Join(work(w), w.Close()))
}

func encryptAll(w *Writer) error {
	_, err := w.Encrypt()
	return err
}

func load(w *Writer) error {
	_, err := w.Load()
	return err
}

func putKey(w *Writer) error { return w.PutSecret("key", []byte("swordfish")) }

func replaceKey(w *Writer) error {
	return w.Replace(state.Empty(), map[string][]byte{"key": []byte("recovered")})
}

func encryptedSite(t *testing.T) *site {
	s := newSite(t).as(newIdentity(t))
	s.write(LockOptions{}, putKey)
	s.write(LockOptions{}, encryptAll)
	return s
}

func (s *site) wantSealed(name string) {
	s.t.Helper()
	if content := s.file("secrets/" + name); !strings.HasPrefix(content, ageIntro) {
		s.t.Errorf("%s holds %q", name, content)
	}
}

func TestKeysAloneEncryptNoDirectory(t *testing.T) {
	s := newSite(t).as(newIdentity(t), newIdentity(t).Recipient())
	s.write(LockOptions{Recover: true}, replaceKey)
	same(t, "recovered", s.file("secrets/key"))
	s.write(LockOptions{}, func(w *Writer) error { return errors.Join(load(w), putKey(w)) })
	s.as(nil).wantSecret("key", "swordfish")
}

func TestEncryptionByDefaultNeedsAnIdentityAndDropsNoReader(t *testing.T) {
	first, second := newIdentity(t), newIdentity(t)
	create := func(w *Writer) error { return errors.Join(w.EncryptByDefault(), putKey(w)) }
	s := newSite(t)
	s.as(nil, second.Recipient()).write(LockOptions{}, create)
	same(t, "swordfish", s.file("secrets/key"))
	s.as(first, second.Recipient()).write(LockOptions{}, create)
	s.wantSealed("key")
	s.as(first).write(LockOptions{}, create)
	s.as(second).wantSecret("key", "swordfish")
}

func TestEncryptedDirectoryStaysEncrypted(t *testing.T) {
	s := encryptedSite(t)
	s.write(LockOptions{}, func(w *Writer) error { return w.PutSecret("later", []byte("hush")) })
	s.wantSealed("key")
	s.wantSealed("later")
	s.wantSecret("later", "hush")
	s.as(nil).wantHosts("")
	wantError(t, s.as(nil).lockError(), state.ErrNoKey)
	_, err := s.as(nil).Lock(LockOptions{Recover: true})
	wantError(t, err, state.ErrNoKey)

	// A recovery outlives the loss of the key, and that of the keyring.
	s = s.as(newIdentity(t))
	s.write(LockOptions{Recover: true}, replaceKey)
	s.wantSealed("key")
	expect.OK(t, os.Remove(s.path(keyringFile)))
	_, err = s.Secret("key")
	wantError(t, err, state.ErrDamaged, keyringFile)
	s.write(LockOptions{Recover: true}, replaceKey)
	s.wantSealed("key")
	s.wantSecret("key", "recovered")
}

func TestReadersOfEveryKind(t *testing.T) {
	_, private, err := ed25519.GenerateKey(nil)
	expect.OK(t, err)
	ssh, err := agessh.NewEd25519Identity(private)
	expect.OK(t, err)
	hybrid, err := age.GenerateHybridIdentity()
	expect.OK(t, err)
	s := encryptedSite(t)
	admitting := s.as(s.identities[0], ssh.Recipient(), hybrid.Recipient())
	admitting.write(LockOptions{}, load)
	before := s.file(keyringFile)
	admitting.write(LockOptions{}, load)
	same(t, before, s.file(keyringFile))

	// What one reader writes, knowing of no other, all can read.
	s.as(ssh).write(LockOptions{Recover: true}, replaceKey)
	s.wantSecret("key", "recovered")
	s.as(hybrid).wantSecret("key", "recovered")

	s.as(hybrid).write(LockOptions{}, encryptAll)
	s.as(hybrid).wantSecret("key", "recovered")
	_, err = s.Secret("key")
	wantError(t, err, state.ErrNoKey)
}

func TestKilledEncryptLeavesSecretsReadable(t *testing.T) {
	s := newSite(t).as(newIdentity(t))
	s.write(LockOptions{}, putKey)
	for range 2 {
		w := s.writer()
		var kills []*site
		s.disk.before = func(string, string) error {
			kills = append(kills, s.copied().as(s.identities[0]))
			return nil
		}
		expect.OK(t, encryptAll(w))
		s.disk.before = nil
		expect.OK(t, w.Close())
		for _, killed := range kills {
			killed.wantSecret("key", "swordfish")
			killed.write(LockOptions{}, encryptAll)
			killed.wantSealed("key")
		}
	}
}

func TestDamagedEncryption(t *testing.T) {
	for name, spoil := range map[string]func(string) string{
		"secrets/key": func(text string) string { return text[:len(text)-1] },
		keyringFile:   func(text string) string { return text[:len(text)/2] },
	} {
		s := encryptedSite(t)
		s.setFile(name, spoil(s.file(name)))
		_, err := s.Secret("key")
		wantError(t, err, state.ErrDamaged, name)
	}
}
