package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"keelson.dev/keelson/internal/input"
)

// directory serves files where they lie, and never writes there.
type directory struct {
	root   string
	hashes *hasher
}

func openDirectory(root string, hashes *hasher) (*directory, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, fmt.Errorf("find the artifact directory: %w", err)
	}
	info, err := os.Stat(root)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%w: there is no directory %s; correct --artifacts", ErrMissing, root)
	}
	if err != nil {
		return nil, fmt.Errorf("open the artifact directory: %w", err)
	}
	return &directory{root: root, hashes: hashes}, nil
}

func (d *directory) binary(ctx context.Context, ref Ref) (File, error) {
	return d.file(ctx, ref.directory(), ref.Name)
}

func (d *directory) file(ctx context.Context, directory, name string) (File, error) {
	return d.verified(ctx, filepath.Join(d.root, directory, name))
}

func (d *directory) list(ctx context.Context, directory, suffix string) ([]File, error) {
	dir := filepath.Join(d.root, directory)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list artifacts: %w", err)
	}
	var files []File
	for _, entry := range entries {
		if entry.IsDir() || !isPlainName(entry.Name()) || !strings.HasSuffix(entry.Name(), suffix) {
			continue
		}
		file, err := d.verified(ctx, filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

func (d *directory) digests(ctx context.Context, directory, suffix string) ([]string, error) {
	return digestsOf(d.list(ctx, directory, suffix))
}

// verified checks the file against each checksum that stands beside it.
func (d *directory) verified(ctx context.Context, path string) (File, error) {
	file, err := d.hashes.file(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, fmt.Errorf(
			"%w: %s does not exist; put it there, or leave out --artifacts to download from upstream", ErrMissing, path)
	}
	if err != nil {
		return File{}, err
	}
	if err := input.CheckStart(path); err != nil {
		return File{}, err
	}
	for _, where := range []string{path + sumSuffix, filepath.Join(filepath.Dir(path), sumsName)} {
		want, err := readSum(where, file.Name)
		if err != nil {
			return File{}, err
		}
		if want != "" && want != file.SHA256 {
			return File{}, mismatch(path, file.SHA256, where, want)
		}
	}
	return file, nil
}

// readSum returns what a checksum file says of name, or "" if it says nothing or is absent.
func readSum(where, name string) (string, error) {
	text, err := input.ReadFile(where, input.Small)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("read a checksum: %w", err)
	case filepath.Base(where) != sumsName:
		return soleSum(text, where)
	}
	return listedSum(text, where, name)
}
