package git

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	// maxPacks is how many fetches pile up before they are merged: a look-up may read the index of each.
	maxPacks = 32
	// deltaWindow is git's own default.
	deltaWindow = 10
)

// storedPack is a pack of the cache. Its path has no extension.
type storedPack struct {
	path string
	size int64
}

// mergePacks makes one of the small packs, once there are many.
func mergePacks(dir string) error {
	names := packsIn(dir)
	if len(names) <= maxPacks {
		return nil
	}
	var packs []storedPack
	for _, name := range names {
		path := filepath.Join(dir, packDirectory, name)
		info, err := os.Stat(path + ".pack")
		if err != nil {
			return err
		}
		packs = append(packs, storedPack{path, info.Size()})
	}
	packs = smallPacks(packs)
	var hashes []plumbing.Hash
	for _, pack := range packs {
		listed, err := pack.objects()
		if err != nil {
			return err
		}
		hashes = append(hashes, listed...)
	}
	plumbing.HashesSort(hashes)
	merged, err := writePack(dir, slices.Compact(hashes))
	if err != nil {
		return err
	}
	for _, pack := range packs {
		if filepath.Base(pack.path) != "pack-"+merged.String() {
			err = errors.Join(err, os.Remove(pack.path+".pack"), os.Remove(pack.path+".idx"))
		}
	}
	return err
}

// smallPacks leaves out each pack that outweighs all smaller ones together, as the first clone does. So an object is
// written again only when its pack has doubled.
func smallPacks(packs []storedPack) []storedPack {
	slices.SortFunc(packs, func(a, b storedPack) int { return cmp.Compare(a.size, b.size) })
	var total int64
	for _, pack := range packs {
		total += pack.size
	}
	for len(packs) > maxPacks/2 && 2*packs[len(packs)-1].size > total {
		total -= packs[len(packs)-1].size
		packs = packs[:len(packs)-1]
	}
	return packs
}

func (p storedPack) objects() (hashes []plumbing.Hash, err error) {
	file, err := os.Open(p.path + ".idx")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(file).Decode(index); err != nil {
		return nil, err
	}
	entries, err := index.Entries()
	for err == nil {
		var entry *idxfile.Entry
		if entry, err = entries.Next(); err == nil {
			hashes = append(hashes, entry.Hash)
		}
	}
	if errors.Is(err, io.EOF) {
		return hashes, nil
	}
	return nil, err
}

func writePack(dir string, hashes []plumbing.Hash) (plumbing.Hash, error) {
	storage := openStorage(dir)
	file, err := storage.PackfileWriter()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	name, err := packfile.NewEncoder(file, storage, false).Encode(hashes, deltaWindow)
	return name, errors.Join(err, file.Close())
}
