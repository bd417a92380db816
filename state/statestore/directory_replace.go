package statestore

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A replacement is built under a temporary name, and takes effect with one
// rename to replacementDir. From then on readers find it there, and any writer
// can finish moving it into place.
const (
	replacementDir = "replacement"
	asidePrefix    = "replaced-"
)

func (l *directoryLease) replace(files map[string][]byte) error {
	f := l.directory
	return l.write(replacementDir, func(target string) error {
		staging, err := os.MkdirTemp(f.dir, tempPrefix)
		if err != nil {
			return err
		}
		defer os.RemoveAll(staging)
		if err := makeDir(f.disk, filepath.Join(staging, secretsDir)); err != nil {
			return err
		}
		for name, data := range files {
			err := writeAtomically(f.disk, filepath.Join(staging, filepath.FromSlash(name)), data, 0o600)
			if err != nil {
				return err
			}
		}
		if err := f.move(staging, target); err != nil {
			return err
		}
		return f.finishReplacement()
	})
}

// finishReplacement can start from wherever a kill left it.
func (f *directory) finishReplacement() error {
	incoming := f.locate(replacementDir)
	if !exists(incoming) {
		return nil
	}
	// Until the new secrets have moved, all that stands in the directory is old.
	if exists(filepath.Join(incoming, secretsDir)) {
		if err := f.setAside(); err != nil {
			return err
		}
	}
	for _, name := range []string{secretsDir, stateFile} {
		if from := filepath.Join(incoming, name); exists(from) {
			if err := f.move(from, f.locate(name)); err != nil {
				return err
			}
		}
	}
	return removeDurably(f.disk, incoming)
}

func (f *directory) setAside() error {
	aside := f.locate(asidePrefix + time.Now().UTC().Format("20060102T150405.000000Z"))
	for _, name := range replaced {
		if !exists(f.locate(name)) {
			continue
		}
		if err := makeDir(f.disk, aside); err != nil {
			return err
		}
		if err := f.move(f.locate(name), filepath.Join(aside, name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *directory) move(from, to string) error {
	if err := f.disk.rename(from, to); err != nil {
		return err
	}
	return errors.Join(syncPath(f.disk, filepath.Dir(to)), syncPath(f.disk, filepath.Dir(from)))
}

// replacements lists the marks that replacing leaves. A reader that finds them
// changed may have read parts of two states.
func (f *directory) replacements() ([]string, error) {
	entries, err := os.ReadDir(f.dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.Name() == replacementDir || strings.HasPrefix(entry.Name(), asidePrefix) {
			names = append(names, entry.Name())
		}
	}
	return names, readFailure(err)
}
