package statestore

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func newIdentity(t *testing.T) *age.X25519Identity {
	identity, err := age.GenerateX25519Identity()
	expect.OK(t, err)
	return identity
}

func admitAll(*Backup) error { return nil }

func historyOf(backup *Backup) (passes []state.Pass) {
	for pass, err := range backup.History {
		passes = append(passes, expect.Must(pass, err))
	}
	return passes
}

func pack(t *testing.T, passes ...state.Pass) *packedHistory {
	var history packedHistory
	for _, pass := range passes {
		expect.OK(t, history.add(pass))
	}
	return &history
}

func TestARestoreReportsAPassThatItCannotUnpack(t *testing.T) {
	s, history := newSite(t), pack(t, state.Pass{Commit: "a"}, state.Pass{Commit: "b"}, state.Pass{Commit: "c"})
	(*history)[1] = (*history)[1][:4]
	wantError(t, s.writer().Restore(&Backup{State: v1State(t), History: history.all}), nil, "its history lacks a pass")
	wantHistory(t, s.Store, []state.Pass{{Commit: "a"}, {Commit: "c"}})
}

func TestBackupRestoresOverDamage(t *testing.T) {
	s, w := busySite(t)
	expect.OK(t, w.Record(state.Pass{Commit: "abc"}))
	identity := newIdentity(t)
	var file bytes.Buffer
	expect.OK(t, s.Backup(&file, s.History(), admitAll, identity.Recipient()))
	if strings.Contains(file.String(), "formatVersion") {
		t.Error("the backup is not encrypted")
	}
	backup, err := ReadBackup(&file, identity)
	expect.OK(t, err)
	same(t, []state.Pass{{Commit: "abc"}}, historyOf(backup))

	target := threeEntries(t)
	target.setFile(stateFile, "rubbish")
	target.setFile("secrets/key", "earlier")
	target.submit(state.RequestPause)
	restorer := target.writer()
	expect.OK(t, restorer.Replace(backup.State, backup.Secrets))
	if got := target.summary(); got != summaryBefore || encoded(t, target.state()) != encoded(t, s.state()) {
		t.Errorf("restored %q: %+v", got, target.state())
	}
	target.wantRequests(state.RequestPause)
	addHosts(t, restorer, "z")
	target.wantHosts("a b z")

	aside, err := filepath.Glob(target.path(asidePrefix + "*"))
	if err != nil || len(aside) != 1 {
		t.Fatalf("set aside: %v, %v", aside, err)
	}
	for name, want := range map[string]string{stateFile: "rubbish", "secrets/key": "earlier"} {
		if got, err := os.ReadFile(filepath.Join(aside[0], name)); string(got) != want {
			t.Errorf("the old %s is %q, %v", name, got, err)
		}
	}
}

func TestABackupIsOpenedAgainWithoutAnIdentity(t *testing.T) {
	s, _ := busySite(t)
	first, second := expect.Must(age.GenerateHybridIdentity()), expect.Must(age.GenerateHybridIdentity())
	var file bytes.Buffer
	expect.OK(t, s.Backup(&file, s.History(), admitAll, first.Recipient(), second.Recipient()))
	same(t, expect.Must(s.secrets()), expect.Must(ReadBackup(&file, second)).Secrets)
}

func TestBackupRefusals(t *testing.T) {
	s, _ := busySite(t)
	identity := newIdentity(t)
	err := s.Backup(io.Discard, s.History(), admitAll)
	wantError(t, err, nil, "always encrypted")
	err = newSite(t).Backup(io.Discard, newSite(t).History(), admitAll, identity.Recipient())
	wantError(t, err, state.ErrNoState)
	reader, closed := io.Pipe()
	expect.OK(t, reader.Close())
	err = s.Backup(closed, s.History(), admitAll, identity.Recipient())
	wantError(t, err, io.ErrClosedPipe)

	var file bytes.Buffer
	refuse := func(*Backup) error { return io.ErrNoProgress }
	wantError(t, s.Backup(&file, s.History(), refuse, identity.Recipient()), io.ErrNoProgress)
	same(t, 0, file.Len())
	expect.OK(t, s.Backup(&file, s.History(), admitAll, identity.Recipient()))
	_, err = ReadBackup(bytes.NewReader(file.Bytes()), newIdentity(t))
	wantError(t, err, nil, "age identity")
	_, err = ReadBackup(bytes.NewReader(file.Bytes()[:file.Len()-1]), identity)
	wantError(t, err, nil, "cut short")

	for plain, words := range map[string]string{
		"hush":                 "not a backup",
		`{"formatVersion": 1}`: "not a backup",
		`{"formatVersion": 2, "history": {"of": "another shape"}}`:       "newer Keelson",
		`{"formatVersion": 1, "kind": "keelson-backup", "history": [7]}`: "not a backup",
		`{"formatVersion": 2}`:                                                          "newer Keelson",
		`{"formatVersion": 1, "kind": "keelson-backup"}`:                                "it is empty",
		`{"formatVersion": 1, "kind": "keelson-backup", "state": {"formatVersion": 9}}`: "newer Keelson",
	} {
		file.Reset()
		encrypted, err := age.Encrypt(&file, identity.Recipient())
		expect.OK(t, err)
		_, err = io.WriteString(encrypted, plain)
		expect.OK(t, err)
		expect.OK(t, encrypted.Close())
		_, err = ReadBackup(&file, identity)
		wantError(t, err, nil, words)
	}
}

func TestReplaceChecksBeforeItWrites(t *testing.T) {
	s, w := busySite(t)
	wantError(t, w.Replace(nil, nil), nil, "no state")
	wantError(t, w.Replace(&state.State{Cluster: state.Cluster{Phase: state.Running}}, nil), nil, "has no ID")
	wantError(t, w.Replace(&state.State{}, map[string][]byte{"../lock": nil}), nil, "cannot name a secret")
	if got := s.summary(); got != summaryBefore {
		t.Errorf("got %q", got)
	}
}
