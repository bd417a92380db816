package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/spec"
)

// ClusterFile is a cluster file in the tree from which its bases, and all else that it names, are read.
type ClusterFile struct {
	Tree fs.FS
	// Name is its path in the tree, and Label what errors call it.
	Name, Label string
	// chain is set where the file had to be read to find its tree.
	chain *spec.Chain
}

// OnDisk finds the tree of a file that need not be committed: its checkout. Outside one, that is its directory, or
// the whole disk for a file that extends another.
func OnDisk(file string) (ClusterFile, error) {
	absolute, err := filepath.Abs(file)
	if err != nil {
		return ClusterFile{}, err
	}
	info, err := os.Stat(absolute)
	if err != nil {
		return ClusterFile{}, err
	}
	below := func(top string) ClusterFile {
		// Both paths are absolute.
		name, _ := filepath.Rel(top, absolute)
		return ClusterFile{Tree: os.DirFS(top), Name: filepath.ToSlash(name), Label: file}
	}
	dir := filepath.Dir(absolute)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return below(dir), nil
		}
	}
	found, anywhere := below(filepath.Dir(absolute)), below(dir)
	if !info.Mode().IsRegular() {
		// A pipe can be read only once.
		return found, nil
	}
	// Whoever reads the file reports why that fails.
	if chain, err := anywhere.read(); err == nil {
		if len(chain.Bases()) > 0 {
			found = anywhere
		}
		found.chain = &chain
	}
	return found, nil
}

// Text is the file's own content.
func (f ClusterFile) Text() ([]byte, error) { return f.Source().Read(f.Name) }

// Source is the file as the parser takes it.
func (f ClusterFile) Source() spec.Source {
	tree := input.Tree(f.Tree, f.Name)
	read := func(name string) ([]byte, error) { return fs.ReadFile(tree, name) }
	return spec.Source{Name: f.Name, Label: f.Label, Read: read}
}

// Bases lists the paths in the tree of the files that it extends, as far as those can be read.
func (f ClusterFile) Bases() []string {
	chain, err := f.read()
	if err != nil {
		return nil
	}
	return chain.Bases()
}

// Parse reads the file with its bases, and nothing else that it names.
func (f ClusterFile) Parse() (spec.Parsed, error) {
	chain, err := f.read()
	if err != nil {
		return spec.Parsed{}, err
	}
	return chain.Parse()
}

func (f ClusterFile) read() (spec.Chain, error) {
	if f.chain != nil {
		return *f.chain, nil
	}
	text, err := f.Text()
	if errors.Is(err, fs.ErrNotExist) {
		return spec.Chain{}, fmt.Errorf("%s does not exist; commit it, or name the cluster file with --path", f.Label)
	}
	if err != nil {
		return spec.Chain{}, fmt.Errorf("read %s: %w", f.Label, err)
	}
	return f.Source().Chain(text), nil
}
