package artifact

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

const maxBinarySize = 1 << 30

// upstream is the projects' own release sites.
type upstream struct {
	web   *client
	cache *cache
}

// list finds nothing: without a directory or mirror, hosts pull images and packages themselves.
func (*upstream) list(context.Context, string, string) ([]File, error) { return nil, nil }

func (*upstream) digests(context.Context, string, string) ([]string, error) { return nil, nil }

func (*upstream) file(_ context.Context, directory, name string) (File, error) {
	return File{}, fmt.Errorf("%w: upstream has no %s/%s", ErrMissing, directory, name)
}

func (u *upstream) binary(ctx context.Context, ref Ref) (File, error) {
	from, err := releaseOf(ref)
	if err != nil {
		return File{}, err
	}
	address, where := from.base+from.asset, from.base+from.sums
	return u.cache.obtain(ctx, address, ref.String(), "", func() error {
		text, err := u.web.text(ctx, where)
		if err != nil {
			return err
		}
		sums := parseSums(text)
		want := cmp.Or(sums[from.asset], sums[""])
		if want == "" {
			return fmt.Errorf("%w: %s has none for %s; check that this version was released for %s",
				ErrChecksum, where, from.asset, ref.Arch)
		}
		part, err := u.cache.download(ctx, u.web, address, where, want)
		if err != nil {
			return err
		}
		if from.inner == "" {
			return u.cache.publish(part, ref.String())
		}
		defer part.discard()
		if err := u.unpack(ctx, part.path, from.inner, ref.directory()); err != nil {
			return fmt.Errorf("unpack %s: %w", address, err)
		}
		return nil
	})
}

// unpack publishes the regular files that stand directly in the archive's
// inner directory. Only their base names are used, and links are never made, so
// no entry can reach outside the cache.
func (u *upstream) unpack(ctx context.Context, archive, inner, directory string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for ctx.Err() == nil {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := path.Base(header.Name)
		if header.Typeflag != tar.TypeReg || path.Dir(header.Name) != inner || !isPlainName(name) ||
			strings.HasSuffix(name, sumSuffix) {
			continue
		}
		if header.Size > maxBinarySize {
			return fmt.Errorf("%q is too large for a binary", name)
		}
		part, err := u.cache.stage(entries)
		if err != nil {
			return err
		}
		if err := u.cache.publish(part, path.Join(directory, name)); err != nil {
			return err
		}
	}
	return ctx.Err()
}
