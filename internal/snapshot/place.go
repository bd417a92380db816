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
	metadataSuffix = ".json"
	keysSuffix     = ".keys.age"
	// A damaged .db file is set aside under this suffix when a good copy replaces it.
	damagedSuffix = ".damaged"

	// maxSidecar bounds what is read into memory from beside a .db file.
	maxSidecar = 16 << 20
)

// place is a flat set of files: the folder or the bucket.
type place interface {
	// label is its entry in Info.Places.
	label() string
	// path names a file as users would look for it.
	path(name string) string
	// files lists the .db files whose names start with prefix.
	files(ctx context.Context, prefix string) ([]file, error)
	// read fails with fs.ErrNotExist for a missing file.
	read(ctx context.Context, name string, to io.Writer) error
	// remove accepts a missing file.
	remove(ctx context.Context, name string) error
}

type file struct {
	name     string
	size     int64
	modified time.Time
}

// isData passes over hidden files, such as those that macOS adds to a copy.
func isData(name string) bool {
	return strings.HasSuffix(name, dataSuffix) && !strings.HasPrefix(name, ".") && !strings.Contains(name, "/")
}

// records returns the snapshots that it could read, oldest first.
func records(ctx context.Context, p place, prefix string) ([]record, error) {
	files, err := p.files(ctx, prefix)
	problems := []error{err}
	var found []record
	for _, f := range files {
		name := strings.TrimSuffix(f.name, dataSuffix)
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		if err := CheckName(name); err != nil {
			problems = append(problems, fmt.Errorf("rename %s: %w", p.path(f.name), err))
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
	slices.SortFunc(found, func(a, b record) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.name, b.name)) })
	return found, errors.Join(problems...)
}

// locate finds a snapshot's .db file. It lists, because S3 gives no reason
// when it refuses a HEAD request.
func locate(ctx context.Context, p place, name string) (file, error) {
	files, err := p.files(ctx, name+dataSuffix)
	if i := slices.IndexFunc(files, func(f file) bool { return f.name == name+dataSuffix }); i >= 0 {
		return files[i], nil
	}
	return file{}, cmp.Or(err, fmt.Errorf("%s: %w", p.path(name+dataSuffix), ErrNotFound))
}

func find(ctx context.Context, p place, name string) (record, error) {
	f, err := locate(ctx, p, name)
	if err != nil {
		return record{}, err
	}
	return describe(ctx, p, f)
}

func describe(ctx context.Context, p place, f file) (record, error) {
	r := record{name: strings.TrimSuffix(f.name, dataSuffix), size: f.size}
	data, err := readSidecar(ctx, p, r.name+metadataSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		r.Time = f.modified.UTC()
		return r, nil
	}
	if err != nil {
		return record{}, err
	}
	r.metadata, err = decodeMetadata(data)
	switch {
	case errors.Is(err, ErrDamaged):
		return record{}, fmt.Errorf("%s is %w; move it away to use the data alone", p.path(r.name+metadataSuffix), err)
	case err != nil:
		return record{}, fmt.Errorf("%s was %w", p.path(r.name+metadataSuffix), err)
	}
	return r, nil
}

func readSidecar(ctx context.Context, p place, name string) ([]byte, error) {
	var data []byte
	err := p.read(ctx, name, writerFunc(func(chunk []byte) (int, error) {
		if len(data)+len(chunk) > maxSidecar {
			return 0, fmt.Errorf("%s is %w: it is larger than %d MiB; move it away", p.path(name), ErrDamaged, maxSidecar>>20)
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
