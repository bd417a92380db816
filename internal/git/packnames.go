package git

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5"
)

var packFolder = filepath.Join("objects", "pack")

// gitFolder shows go-git the packs that git itself would use. go-git misses
// the loose-HASH packs of `git maintenance`, and reads nothing at all while
// one pack lacks its index.
type gitFolder struct{ billy.Filesystem }

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }

func (g gitFolder) ReadDir(dir string) ([]fs.FileInfo, error) {
	entries, err := g.Filesystem.ReadDir(dir)
	if dir != packFolder || err != nil {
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

func (g gitFolder) Open(name string) (billy.File, error) {
	file, err := g.Filesystem.Open(name)
	if rest, ok := strings.CutPrefix(name, filepath.Join(packFolder, "pack-")); ok && errors.Is(err, fs.ErrNotExist) {
		return g.Filesystem.Open(filepath.Join(packFolder, "loose-"+rest))
	}
	return file, err
}
