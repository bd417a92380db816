package artifact

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// archive holds files whose content is their base name, and links where a name ends in "@".
func archive(t *testing.T, names ...string) string {
	var packed strings.Builder
	zipper := gzip.NewWriter(&packed)
	entries := tar.NewWriter(zipper)
	for _, name := range names {
		if link, ok := strings.CutSuffix(name, "@"); ok {
			expect.OK(t, entries.WriteHeader(&tar.Header{Name: link, Typeflag: tar.TypeSymlink, Linkname: "elsewhere"}))
			continue
		}
		expect.OK(t, entries.WriteHeader(&tar.Header{Name: name, Size: int64(len(filepath.Base(name)))}))
		_, err := io.WriteString(entries, filepath.Base(name))
		expect.OK(t, err)
	}
	expect.OK(t, entries.Close())
	expect.OK(t, zipper.Close())
	return packed.String()
}

func refOf(project Project, name string) Ref {
	return Ref{project, spec.Version{Major: 1, Minor: 2, Patch: 3}, "arm64", name}
}

const etcdRelease = "https://github.com/etcd-io/etcd/releases/download/v1.2.3/"

func TestUpstreamLayouts(t *testing.T) {
	for _, test := range []struct {
		ref                                  Ref
		base, asset, content, sums, sumsText string
	}{
		{
			refOf(Kubernetes, "kubelet"),
			"https://dl.k8s.io/release/v1.2.3/bin/linux/arm64/",
			"kubelet",
			"kubelet",
			"kubelet.sha256",
			"@",
		},
		{
			refOf(Etcd, "etcd"), etcdRelease, "etcd-v1.2.3-linux-arm64.tar.gz",
			archive(t, "etcd-v1.2.3-linux-arm64/etcd"),
			"SHA256SUMS", sum("") + "  etcd-v1.2.3-linux-amd64.tar.gz\n@  etcd-v1.2.3-linux-arm64.tar.gz\n",
		},
		{
			refOf(Containerd, "ctr"), "https://github.com/containerd/containerd/releases/download/v1.2.3/",
			"containerd-static-1.2.3-linux-arm64.tar.gz", archive(t, "bin/ctr"),
			"containerd-static-1.2.3-linux-arm64.tar.gz.sha256sum", "@  containerd-static-1.2.3-linux-arm64.tar.gz\n",
		},
		{
			refOf(Runc, "runc"), "https://github.com/opencontainers/runc/releases/download/v1.2.3/",
			"runc.arm64", "runc",
			"runc.sha256sum",
			"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n@  runc.arm64\n-----BEGIN PGP SIGNATURE-----\n",
		},
		{
			refOf(CNIPlugins, "bridge"), "https://github.com/containernetworking/plugins/releases/download/v1.2.3/",
			"cni-plugins-linux-arm64-v1.2.3.tgz", archive(t, "./bridge"),
			"cni-plugins-linux-arm64-v1.2.3.tgz.sha256", "@  cni-plugins-linux-arm64-v1.2.3.tgz\n",
		},
	} {
		t.Run(string(test.ref.Project), func(t *testing.T) {
			s := newSite(t)
			store := open(t, Options{Transport: s})
			wantError(t, binaryError(t, store, test.ref), ErrMissing, "was released")
			s.put(test.base+test.sums, sum("")+"  other")
			wantError(t, binaryError(t, store, test.ref), ErrChecksum, "has none")
			s.put(test.base+test.sums, strings.Replace(test.sumsText, "@", sum(test.content), 1))
			s.put(test.base+test.asset, "corrupt")
			wantError(t, binaryError(t, store, test.ref), ErrChecksum, "discarded")
			s.put(test.base+test.asset, test.content)
			wantBinary(t, store, test.ref, test.ref.Name)
			wantImages(t, store, "")
		})
	}
}

func TestArchiveIsFetchedOnceAndGivesOnlyItsBinaries(t *testing.T) {
	const inner = "etcd-v1.2.3-linux-arm64"
	s := newSite(t)
	content := archive(t, inner+"/etcd", inner+"/etcdctl", inner+"/link@", inner+"/docs/deep", "../outside",
		inner+"/etcd.sha256")
	s.put(etcdRelease+inner+".tar.gz", content)
	s.put(etcdRelease+sumsName, sum(content)+"  "+inner+".tar.gz")
	store := open(t, Options{Transport: s})
	var group errgroup.Group
	for _, name := range []string{"etcd", "etcdctl", "etcd", "etcdctl"} {
		group.Go(func() error { return binaryError(t, store, refOf(Etcd, name)) })
	}
	expect.OK(t, group.Wait())
	s.wantHits(t, etcdRelease+inner+".tar.gz", 1)
	for _, name := range []string{"link", "deep", "outside"} {
		wantError(t, binaryError(t, store, refOf(Etcd, name)), ErrMissing, "did not bring")
	}
}

func TestNoRedirectToPlainHTTP(t *testing.T) {
	s := newSite(t)
	s.handle(etcdRelease+sumsName, http.RedirectHandler(s.URL+"/plain", http.StatusFound).ServeHTTP)
	wantError(t, binaryError(t, open(t, Options{Transport: s}), refOf(Etcd, "etcd")), nil, "plain HTTP")
}
