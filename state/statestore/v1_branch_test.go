package statestore

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func v1Identity(t *testing.T) age.Identity {
	identities, err := age.ParseIdentities(bytes.NewReader(v1File(t, "identity.txt")))
	expect.OK(t, err)
	return identities[0]
}

func v1Copy(t *testing.T, name string) *site {
	s := newSite(t)
	expect.OK(t, os.CopyFS(s.dir, os.DirFS(filepath.Join("../testdata/v1", name))))
	return s.as(v1Identity(t))
}

func v1Repository(t *testing.T) *repository {
	r := newRepository(t)
	r.identity = v1Identity(t)
	r.put("refs/heads/ops/state", "../testdata/v1/git/branch", "Update")
	r.put(inboxRef, "../testdata/v1/git/inbox", "Requests")
	r.put(leaseRef, t.TempDir(), string(v1File(t, "git/lease.json")))
	return r
}

func wantFormat1(t *testing.T, s *site) {
	t.Helper()
	same(t, v1State(t), s.state())
	secrets, err := s.secrets()
	expect.OK(t, err)
	// A move or a restore puts the output of hooks with the secrets.
	maps.DeleteFunc(secrets, func(name string, _ []byte) bool { return strings.HasPrefix(name, hookOutputPrefix) })
	same(t, v1Secrets(t), secrets)
	history, err := passesOf(s.Store)
	expect.OK(t, err)
	for i := range history {
		history[i] = expect.Must(s.WithHookOutput(history[i]))
	}
	same(t, v1History(), history)
}

func TestFormat1Branch(t *testing.T) {
	s := v1Repository(t).site()
	wantFormat1(t, s)
	s.wantRequests(state.RequestPause)
	_, found, err := s.backend.(*branch).fetchClaim(t.Context())
	expect.OK(t, err)
	same(t, &state.Holder{PID: 7, Host: "runner", Since: v1Time, Loop: true, Until: v1Time.Add(time.Minute)},
		found.Holder)
	addHosts(t, s.writer(), "z")
}

func TestFormat1EncryptedDirectory(t *testing.T) {
	s := v1Copy(t, "encrypted")
	secrets, err := s.secrets()
	expect.OK(t, err)
	same(t, v1Secrets(t), secrets)
	s.write(LockOptions{}, putKey)
	s.wantSealed("key")
}

func TestFormat1Forwarding(t *testing.T) {
	_, err := v1Copy(t, "moved").Read()
	wantError(t, err, state.ErrMoved, "git+https://git.example.com/ops/infra.git#keelson-state")
}

func TestNewerKeyringIsRefused(t *testing.T) {
	s := v1Copy(t, "encrypted")
	s.setFile(keyringFile, newer)
	_, readErr := s.Secret("keys-c0ffee.json")
	_, recoverErr := s.Lock(LockOptions{Recover: true})
	for _, err := range []error{readErr, recoverErr, s.lockError()} {
		wantNewer(t, err, keyringFile)
	}
}

func TestNewerBranchIsRefusedAndLeftAlone(t *testing.T) {
	r := v1Repository(t)
	r.put(leaseRef, t.TempDir(), newer)
	wantNewer(t, r.site().lockError(), leaseRef)

	files := v1Copy(t, "git/branch")
	files.setFile(layoutFile, newer)
	r.put("refs/heads/ops/state", files.dir, "Update")
	before, s := r.git("for-each-ref"), r.site()
	_, readErr := s.Read()
	_, submitErr := s.Submit(state.Request{Kind: state.RequestPause})
	for _, err := range []error{readErr, submitErr, s.lockError()} {
		wantNewer(t, err, layoutFile)
	}
	same(t, before, r.git("for-each-ref"))
}
