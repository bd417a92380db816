package git

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5"
)

var packDirectory = filepath.Join("objects", "pack")

// gitDirectory shows go-git the packs that git itself would use. go-git misses
// the loose-HASH packs of `git maintenance`, and reads nothing at all while
// one pack lacks its index.
type gitDirectory struct{ billy.Filesystem }

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }

func (g gitDirectory) ReadDir(dir string) ([]fs.FileInfo, error) {
	entries, err := g.Filesystem.ReadDir(dir)
	if dir != packDirectory || err != nil {
		return entries, err
	}
	names := make(map[string]bool, len(entries))
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	var packs []fs.FileInfo
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(entry.Name(), ".pack"); ok && names[stem+".idx"] {
			packs = append(packs, renamed{entry, strings.Replace(entry.Name(), "loose-", "pack-", 1)})
		}
	}
	return packs, nil
}

func (g gitDirectory) Open(name string) (billy.File, error) {
	file, err := g.Filesystem.Open(name)
	rest, ok := strings.CutPrefix(name, filepath.Join(packDirectory, "pack-"))
	if ok && errors.Is(err, fs.ErrNotExist) {
		return g.Filesystem.Open(filepath.Join(packDirectory, "loose-"+rest))
	}
	return file, err
}
