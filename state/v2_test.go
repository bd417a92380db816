package state

import (
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func v2Storage() Storage {
	return Storage{
		Parked:  []Deployment{{Namespace: "rook-ceph", Name: "rook-ceph-osd-3", UID: "u3", Replicas: 1, Ready: true}},
		Awaited: []Deployment{{Namespace: "rook-ceph", Name: "rook-ceph-mon-a", UID: "ua", Replicas: 2, Fenced: true}},
		Out:     []OSD{{Namespace: "rook-ceph", ID: 3, UUID: "0f3c", WasOut: true}},
		Wiped:   true,
		Lost:    []OSD{{Namespace: "rook-ceph", ID: 0}},
	}
}

func TestFormat2State(t *testing.T) {
	s := newSite(t)
	expect.OK(t, os.CopyFS(s.dir, os.DirFS("testdata/v2")))
	same(t, map[string]Storage{"w-1": v2Storage(), "w-2": v2Storage()}, s.state().Cluster.Storage)

	expect.OK(t, os.Remove(s.path(journalFile)))
	same(t, map[string]Storage{"w-1": v2Storage()}, s.state().Cluster.Storage)
}

func TestFormat2IsWrittenOnlyWhileWorkOnCephIsUnfinished(t *testing.T) {
	s := v1Site(t)
	w := s.writer()
	for _, stage := range []struct {
		work    Storage
		version string
	}{{v2Storage(), "2"}, {Storage{}, "1"}} {
		expect.OK(t, w.Update("ceph", func(current *State) Change {
			return Change{Cluster: new(current.Cluster.WithStorage("w-1", stage.work))}
		}))
		lines := strings.Split(strings.TrimSpace(s.file(journalFile)), "\n")
		same(t, `{"formatVersion":`+stage.version, strings.Split(lines[len(lines)-1], ",")[0])
		expect.OK(t, w.Checkpoint())
		same(t, "{\n  \"formatVersion\": "+stage.version, strings.Split(s.file(stateFile), ",")[0])
	}
}
