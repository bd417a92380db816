package statestore

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func v2Storage() state.Storage {
	return state.Storage{
		Parked: []state.Deployment{
			{Namespace: "rook-ceph", Name: "rook-ceph-osd-3", UID: "u3", Replicas: 1, Ready: true},
		},
		Awaited: []state.Deployment{
			{Namespace: "rook-ceph", Name: "rook-ceph-mon-a", UID: "ua", Replicas: 2, Fenced: true},
		},
		Out:   []state.OSD{{Namespace: "rook-ceph", ID: 3, UUID: "0f3c", WasOut: true}},
		Wiped: true,
		Lost:  []state.OSD{{Namespace: "rook-ceph", ID: 0}},
	}
}

func TestFormat2State(t *testing.T) {
	s := newSite(t)
	expect.OK(t, os.CopyFS(s.dir, os.DirFS("../testdata/v2")))
	same(t, map[string]state.Storage{"w-1": v2Storage(), "w-2": v2Storage()}, s.state().Cluster.Storage)

	expect.OK(t, os.Remove(s.path(journalFile)))
	same(t, map[string]state.Storage{"w-1": v2Storage()}, s.state().Cluster.Storage)
}

func TestAnOlderStateIsWrittenInTheCurrentFormat(t *testing.T) {
	s := v1Site(t)
	w := s.writer()
	addHosts(t, w, "z")
	lines := strings.Split(strings.TrimSpace(s.file(journalFile)), "\n")
	same(t, fmt.Sprint(`{"formatVersion":`, state.FormatVersion), strings.Split(lines[len(lines)-1], ",")[0])
	expect.OK(t, w.Checkpoint())
	same(t, fmt.Sprint("{\n  \"formatVersion\": ", state.FormatVersion), strings.Split(s.file(stateFile), ",")[0])
}

func TestAnUnknownKeyIsRefusedAndNotDropped(t *testing.T) {
	for _, name := range []string{stateFile, journalFile} {
		s := v1Site(t)
		s.setFile(name, strings.Replace(s.file(name), `"sequence"`, `"novelty":1,"sequence"`, 1))
		_, err := s.Read()
		wantError(t, err, state.ErrDamaged, name, `unknown field "novelty"`)
	}
}
