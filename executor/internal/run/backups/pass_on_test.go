package backups

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/snapshot"
)

// memoryHost has snapshots, and fails where it is told to.
type memoryHost struct {
	infos                     []snapshot.Info
	data                      map[string][]byte
	listErr, readErr, keepErr error
}

func newMemoryHost() *memoryHost { return &memoryHost{data: map[string][]byte{}} }

func (h *memoryHost) add(name, content string) *snapshot.Info {
	data := []byte(strings.Repeat(content, 4096)[:4096])
	sum := sha256.Sum256(data)
	h.data[name] = append(data, sum[:]...)
	h.infos = append(h.infos, snapshot.Info{Name: name, Description: snapshot.Description{
		Time: time.Unix(1, 0), ClusterID: "c0ffee", Checksum: hex.EncodeToString(sum[:]),
	}})
	return &h.infos[len(h.infos)-1]
}

func (h *memoryHost) ListSnapshots(context.Context) ([]snapshot.Info, error) {
	return h.infos, h.listErr
}

func (h *memoryHost) StreamSnapshot(_ context.Context, name string, to io.Writer) error {
	_, err := to.Write(h.data[name])
	return errors.Join(err, h.readErr)
}

func (h *memoryHost) KeepSnapshot(_ context.Context, info snapshot.Info, file artifact.File, expired []string) error {
	if h.keepErr == nil {
		h.data[info.Name] = expect.Must(os.ReadFile(file.Path))
		for _, name := range expired {
			delete(h.data, name)
		}
	}
	return h.keepErr
}

func transfer(t *testing.T, from *memoryHost, to ...snapshotHolder) error {
	store := expect.Must(snapshot.Open(snapshot.Options{Dir: t.TempDir(), Cache: true}))
	return snapshotTransfer{store: store, from: from, to: to}.run(t.Context())
}

func TestOnlyIrreplaceableSnapshotsArePassedOn(t *testing.T) {
	leaving, full, roomy := newMemoryHost(), newMemoryHost(), newMemoryHost()
	upgrade := snapshot.AutomaticName(snapshot.BeforeChange, time.Unix(1, 0))
	leaving.add(upgrade, "a").Upgrade = &snapshot.Upgrade{Generation: 1}
	leaving.add(snapshot.AutomaticName(snapshot.BeforeChange, time.Unix(2, 0)), "b")
	leaving.add("bare", "c").ClusterID = ""
	leaving.add("shared", "d")
	leaving.add("namesake", "e")
	full.add("shared", "d")
	full.add("namesake", "f")
	full.keepErr = errors.New("no room")
	expect.OK(t, transfer(t, leaving, full, roomy))
	expect.Same(t, map[string][]byte{
		upgrade: leaving.data[upgrade], "bare": leaving.data["bare"], "namesake": leaving.data["namesake"],
	}, roomy.data)
}

func TestASnapshotThatMayBeLostIsAnError(t *testing.T) {
	for words, spoil := range map[string]func(leaving, staying *memoryHost){
		"other.json: damaged": func(l, _ *memoryHost) { l.listErr = errors.New("other.json: damaged") },
		"connection lost":     func(l, _ *memoryHost) { l.readErr = errors.New("connection lost") },
		"arrived damaged":     func(l, _ *memoryHost) { l.data["monday"][0]++ },
		"no room":             func(_, s *memoryHost) { s.keepErr = errors.New("no room") },
	} {
		leaving, staying := newMemoryHost(), newMemoryHost()
		leaving.add("monday", "a")
		spoil(leaving, staying)
		expect.Error(t, transfer(t, leaving, staying), words)
		expect.Same(t, leaving.listErr != nil, staying.data["monday"] != nil)
	}
	alone := newMemoryHost()
	alone.add("monday", "a")
	expect.Error(t, transfer(t, alone), "none could take it")
}
