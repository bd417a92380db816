package statestore

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

// newer gives fields of every record another shape, and puts its version last.
const newer = `{"sequence":"x","started":1,"time":1,"hosts":1,"history":1,"formatVersion":4}` + "\n"

func wantNewer(t *testing.T, err error, file string) {
	t.Helper()
	wantError(t, err, versioned.ErrNewer, file, "it has format 4, and this release reads up to ",
		"; use a newer Keelson")
	if errors.Is(err, state.ErrDamaged) {
		t.Errorf("it is called damaged: %v", err)
	}
}

func TestNewerStateIsRefusedAndLeftAlone(t *testing.T) {
	for _, name := range []string{stateFile, journalFile} {
		s, content := v1Site(t), newer
		if name == journalFile {
			content = s.file(name) + content
		}
		s.setFile(name, content)
		_, err := s.Read()
		w := s.writer()
		for _, err := range []error{
			err, addHost(w, "z"), w.Checkpoint(), w.Record(state.Pass{}), w.PutSecret("key", nil),
		} {
			wantNewer(t, err, name)
		}
		same(t, content, s.file(name))
	}
}

func TestNewerRecordsAreRefusedAndHideNoOther(t *testing.T) {
	s := v1Site(t)
	request := requestFile(s.submit(state.RequestPause).ID)
	for _, name := range []string{historyFile(99), lastPassFile, request} {
		s.setFile(name, newer)
	}
	history, err := passesOf(s.Store)
	wantNewer(t, err, historyFile(99))
	same(t, v1History(), history)
	_, err = s.LastPass()
	wantNewer(t, err, lastPassFile)
	requests, err := s.Requests()
	wantNewer(t, err, request)
	same(t, len(v1Requests()), len(requests))
}

func TestNewerBackupIsRefused(t *testing.T) {
	identity := newIdentity(t)
	var file bytes.Buffer
	encrypted, err := age.Encrypt(&file, identity.Recipient())
	expect.OK(t, err)
	_, err = encrypted.Write([]byte(newer))
	expect.OK(t, errors.Join(err, encrypted.Close()))
	_, err = ReadBackup(&file, identity)
	wantNewer(t, err, "the backup")
}

// Without it, an older release could not tell that it must keep off.
func TestEveryRecordStartsWithItsVersion(t *testing.T) {
	s := newSite(t)
	w := s.writer()
	addHosts(t, w, "a")
	expect.OK(t, w.Record(state.Pass{}))
	for _, name := range []string{
		journalFile, historyFile(1), lastPassFile, requestFile(s.submit(state.RequestRetry).ID),
	} {
		content := s.file(name)
		if !strings.HasPrefix(content, fmt.Sprintf(`{"formatVersion":%d,`, state.FormatVersion)) {
			t.Errorf("%s holds %s", name, content)
		}
	}
}
