package statestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// directory is the back end that keeps a state in a local directory.
type directory struct {
	dir  string
	disk disk
}

func (d *directory) String() string { return d.dir }

func (d *directory) refresh() error { return nil }

func (d *directory) locate(name string) string { return filepath.Join(d.dir, filepath.FromSlash(name)) }

func (d *directory) image() (image, error) {
	for range rereads {
		before, err := d.replacements()
		if err != nil {
			return image{}, err
		}
		found, err := d.readImage()
		if err != nil {
			return image{}, err
		}
		after, err := d.replacements()
		if err != nil || slices.Equal(before, after) {
			return found, err
		}
	}
	return image{}, fmt.Errorf("the state in %s keeps being replaced; try again", d.dir)
}

// readImage reads the state file last. A writer creates it before the journal
// and the secrets, and renews it before dropping the journal, so what was read
// earlier can never be ahead of it by more than the journal's own entries.
func (d *directory) readImage() (image, error) {
	if data, exists, err := readIfExists(filepath.Join(d.dir, replacementDir, stateFile)); exists || err != nil {
		return image{state: data, exists: exists}, err
	}
	var found image
	secrets, err := d.list(secretsDir)
	if err != nil {
		return image{}, err
	}
	if len(secrets) > 0 {
		found.trace = secretsDir + "/"
	}
	journal, exists, err := readIfExists(d.locate(journalFile))
	if err != nil {
		return image{}, err
	}
	if exists {
		found.journal, found.trace = journal, journalFile
	}
	found.state, found.exists, err = readIfExists(d.locate(stateFile))
	return found, err
}

func (d *directory) read(name string) ([]byte, error) { return readCurrent(d, name, os.ReadFile) }

func (d *directory) list(dir string) ([]string, error) {
	entries, err := readCurrent(d, dir, os.ReadDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// readCurrent prefers the secrets of a replacement that is not yet moved into place.
func readCurrent[T []byte | []os.DirEntry](d *directory, name string, read func(string) (T, error)) (T, error) {
	if top, _, _ := strings.Cut(name, "/"); top == secretsDir {
		content, err := read(filepath.Join(d.dir, replacementDir, filepath.FromSlash(name)))
		if err == nil || exists(filepath.Join(d.dir, replacementDir, secretsDir)) {
			return content, readFailure(err)
		}
	}
	content, err := read(d.locate(name))
	return content, readFailure(err)
}

// post leaves the file readable, for a loop that runs as another user than the
// command did. The inbox itself keeps others out.
func (d *directory) post(name string, data []byte) error {
	return writeFailure(d.locate(name), writeAtomically(d.disk, d.locate(name), data, 0o644))
}

func (d *directory) retract(name string) error {
	return writeFailure(d.locate(name), removeDurably(d.disk, d.locate(name)))
}
