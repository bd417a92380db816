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
	d := l.directory
	return l.write(replacementDir, func(target string) error {
		staging, err := os.MkdirTemp(d.dir, tempPrefix)
		if err != nil {
			return err
		}
		defer os.RemoveAll(staging)
		if err := makeDir(d.disk, filepath.Join(staging, secretsDir)); err != nil {
			return err
		}
		for name, data := range files {
			err := writeAtomically(d.disk, filepath.Join(staging, filepath.FromSlash(name)), data, 0o600)
			if err != nil {
				return err
			}
		}
		if err := d.move(staging, target); err != nil {
			return err
		}
		return d.finishReplacement()
	})
}

// finishReplacement can start from wherever a kill left it.
func (d *directory) finishReplacement() error {
	incoming := d.locate(replacementDir)
	if !exists(incoming) {
		return nil
	}
	// Until the new secrets have moved, all that stands in the directory is old.
	if exists(filepath.Join(incoming, secretsDir)) {
		if err := d.setAside(); err != nil {
			return err
		}
	}
	for _, name := range []string{secretsDir, stateFile} {
		if from := filepath.Join(incoming, name); exists(from) {
			if err := d.move(from, d.locate(name)); err != nil {
				return err
			}
		}
	}
	return removeDurably(d.disk, incoming)
}

func (d *directory) setAside() error {
	aside := d.locate(asidePrefix + time.Now().UTC().Format("20060102T150405.000000Z"))
	for _, name := range replaced {
		if !exists(d.locate(name)) {
			continue
		}
		if err := makeDir(d.disk, aside); err != nil {
			return err
		}
		if err := d.move(d.locate(name), filepath.Join(aside, name)); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) move(from, to string) error {
	if err := d.disk.rename(from, to); err != nil {
		return err
	}
	return errors.Join(syncPath(d.disk, filepath.Dir(to)), syncPath(d.disk, filepath.Dir(from)))
}

// replacements lists the marks that replacing leaves. A reader that finds them
// changed may have read parts of two states.
func (d *directory) replacements() ([]string, error) {
	entries, err := os.ReadDir(d.dir)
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
