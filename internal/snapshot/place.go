package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"
)

const (
	dataSuffix     = ".db"
	sealedSuffix   = ".db.age"
	metadataSuffix = ".json"
	keysSuffix     = ".keys.age"
	// A damaged .db file is set aside under this suffix when a good copy replaces it.
	damagedSuffix = ".damaged"

	// maxSidecar bounds what is read into memory from beside a .db file.
	maxSidecar = 16 << 20
)

// place is a flat set of files: the directory or the bucket.
type place interface {
	// label is its entry in Info.Places.
	label() string
	// path names a file as users would look for it.
	path(name string) string
	// files lists the data files whose names start with prefix.
	files(ctx context.Context, prefix string) ([]file, error)
	// read fails with fs.ErrNotExist for a missing file.
	read(ctx context.Context, name string, to io.Writer) error
	// remove accepts a missing file.
	remove(ctx context.Context, name string) error
}

// file is a snapshot's data file.
type file struct {
	// stem is what the names of all of its files start with.
	name, stem string
	sealed     bool
	size       int64
	modified   time.Time
}

func (f file) data() string {
	if f.sealed {
		return f.stem + sealedSuffix
	}
	return f.stem + dataSuffix
}

// dataFile passes over hidden files, such as those that macOS adds to a copy.
func dataFile(fileName string) (f file, is bool) {
	if strings.HasPrefix(fileName, ".") || strings.Contains(fileName, "/") {
		return file{}, false
	}
	if stem, sealed := strings.CutSuffix(fileName, sealedSuffix); sealed {
		return file{name: parseReference(stem).name, stem: stem, sealed: true}, true
	}
	stem, is := strings.CutSuffix(fileName, dataSuffix)
	return file{name: stem, stem: stem}, is
}

// records returns the snapshots that it could read, oldest first. It leaves out
// those whose file names show them to be of another cluster than this one, if one is given.
func records(ctx context.Context, p place, prefix, clusterID string) ([]record, error) {
	files, err := p.files(ctx, prefix)
	problems := []error{err}
	var found []record
	for _, f := range files {
		if !strings.HasPrefix(f.name, prefix) || !sameCluster(clusterID, f.clusterID()) {
			continue
		}
		if err := CheckName(f.name); err != nil {
			problems = append(problems, fmt.Errorf("rename %s: %w", p.path(f.data()), err))
			continue
		}
		r, err := describe(ctx, p, f)
		if err == nil {
			found = append(found, r)
			continue
		}
		problems = append(problems, err)
		if errors.As(err, new(*bucketError)) {
			break // each of the rest would wait for the same failure
		}
	}
	slices.SortFunc(found, func(a, b record) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.stem, b.stem)) })
	return found, errors.Join(problems...)
}

// find gives the snapshots of a name, whatever their clusters, plain ones first. It
// lists, because S3 gives no reason when it refuses a HEAD request.
func find(ctx context.Context, p place, name string) ([]record, error) {
	files, listErr := p.files(ctx, name)
	files = slices.DeleteFunc(files, func(f file) bool { return f.name != name })
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.data(), b.data()) })
	var found []record
	var problems []error
	for _, f := range files {
		if r, err := describe(ctx, p, f); err == nil {
			found = append(found, r)
		} else {
			problems = append(problems, err)
		}
	}
	return found, errors.Join(append(problems, listErr)...)
}

func describe(ctx context.Context, p place, f file) (record, error) {
	r := record{file: f}
	data, err := readSidecar(ctx, p, r.stem+metadataSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		r.Time = f.modified.UTC()
		r.ClusterID = f.clusterID()
		return r, nil
	}
	if err != nil {
		return record{}, err
	}
	r.metadata, err = decodeMetadata(data)
	switch {
	case errors.Is(err, ErrDamaged):
		return record{}, fmt.Errorf("%s is %w; move it away to use the data alone", p.path(r.stem+metadataSuffix), err)
	case err != nil:
		return record{}, fmt.Errorf("%s: %w", p.path(r.stem+metadataSuffix), err)
	case r.Sealed != nil:
		r.size = r.Sealed.Size
	}
	return r, nil
}

func readSidecar(ctx context.Context, p place, name string) ([]byte, error) {
	var data []byte
	err := p.read(ctx, name, writerFunc(func(chunk []byte) (int, error) {
		if len(data)+len(chunk) > maxSidecar {
			return 0, fmt.Errorf("%s is %w: it is larger than %d MiB; move it away",
				p.path(name), ErrDamaged, maxSidecar>>20)
		}
		data = append(data, chunk...)
		return len(chunk), nil
	}))
	return data, err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

// watchedWriter stops when its context ends, and keeps its first failure, which
// whoever writes to it may drop or take for their own.
type watchedWriter struct {
	ctx context.Context
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(data []byte) (n int, err error) {
	if w.err = cmp.Or(w.err, w.ctx.Err()); w.err == nil {
		n, w.err = w.to.Write(data)
	}
	return n, w.err
}
