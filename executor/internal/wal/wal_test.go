package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"keelson.dev/keelson/internal/expect"
)

// file is a log's file under construction. The tests of package machine read those that etcd has written.
type file struct{ encoder }

func newFile(state hardState) *file {
	f := &file{}
	f.record(checksumRecord, nil)
	f.record(metadataRecord, marshal(nil, 7, 42))
	f.record(stateRecord, state.encode())
	return f
}

func (f *file) entry(term, index uint64) *file {
	f.record(entryRecord, marshal(bytes.Repeat([]byte("x"), 2*sectorSize), 0, term, index))
	return f
}

func (f *file) snapshot(term, index, commit uint64) *file {
	f.record(snapshotRecord, marshal(nil, index, term))
	f.record(stateRecord, hardState{term: term, commit: commit}.encode())
	return f
}

func read(contents ...[]byte) (Log, error) {
	files := map[string][]byte{}
	var names []string
	for i, content := range contents {
		name := fmt.Sprint(i, ".wal")
		files[name], names = content, append(names, name)
	}
	return Read(names, func(name string) io.ReadCloser { return io.NopCloser(bytes.NewReader(files[name])) })
}

func TestWhereALogEnds(t *testing.T) {
	begin := func() *file { return newFile(hardState{term: 2, commit: 4}).entry(2, 4).entry(2, 5) }
	whole, longer := begin().bytes, begin().entry(2, 6).bytes
	zeros := make([]byte, 4*sectorSize)
	for name, c := range map[string]struct {
		files       [][]byte
		term, index uint64
	}{
		"beyond the commit index":    {[][]byte{slices.Concat(whole, zeros)}, 2, 5},
		"a later leader's entry":     {[][]byte{begin().entry(2, 6).entry(3, 5).bytes}, 3, 5},
		"a new file with no entry":   {[][]byte{whole, newFile(hardState{term: 2, commit: 5}).bytes}, 2, 5},
		"the leader's snapshot":      {[][]byte{begin().snapshot(3, 90, 90).bytes}, 3, 90},
		"a snapshot that was cut":    {[][]byte{begin().snapshot(3, 90, 4).bytes}, 2, 5},
		"its own snapshot":           {[][]byte{whole, newFile(hardState{}).snapshot(2, 4, 4).bytes}, 2, 5},
		"a file that ends too early": {[][]byte{longer[:len(longer)-9]}, 2, 5},
		"a torn write":               {[][]byte{slices.Concat(longer[:len(whole)+20], zeros)}, 2, 5},
	} {
		t.Run(name, func(t *testing.T) {
			log, err := read(c.files...)
			expect.OK(t, err)
			want := Position{Cluster: 42, Term: c.term, Index: c.index}
			expect.Same(t, want, log.Position)

			last := len(c.files) - 1
			c.files[last] = slices.Concat(c.files[last][:log.Size], log.CommitAll(false))
			log, err = read(c.files...)
			expect.OK(t, err)
			expect.Same(t, want, log.Position)
			expect.Same(t, c.index, log.state.commit)
		})
	}
}

func TestADamagedLogIsNotTakenForAShortOne(t *testing.T) {
	flipped := newFile(hardState{}).entry(2, 4).entry(2, 5).entry(2, 6).bytes
	flipped[len(flipped)/2] ^= 1
	for name, content := range map[string][]byte{
		"a flipped bit": flipped, "rubbish": bytes.Repeat([]byte("rubbish "), 99), "nothing": nil,
	} {
		if _, err := read(content); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALostConnectionIsNeitherDamageNorTheEnd(t *testing.T) {
	lost := errors.New("the link was lost")
	_, err := Read([]string{"0.wal"}, func(string) io.ReadCloser {
		content := newFile(hardState{}).entry(2, 4).entry(2, 5).bytes
		return io.NopCloser(io.MultiReader(bytes.NewReader(content[:len(content)-9]), iotest.ErrReader(lost)))
	})
	if !errors.Is(err, lost) || errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
