package artifact

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
)

func TestDirectory(t *testing.T) {
	root := t.TempDir()
	store := open(t, Options{Source: "file://" + root})
	wantError(t, binaryError(t, store, kubelet), ErrMissing, filepath.Join(root, kubeletPath))
	wantImages(t, store, "")
	for name, content := range map[string]string{
		kubeletPath: "kubelet", "images/linux-amd64/b.tar": "b", "images/linux-amd64/a.tar": "a",
		"images/linux-amd64/._a.tar": "", "images/linux-amd64/notes.txt": "", "images/linux-arm64/c.tar": "",
		"packages/debian/linux-amd64/haproxy.deb": "deb", "packages/debian/linux-amd64/haproxy.rpm": "",
	} {
		write(t, root, name, content)
	}
	if file := wantBinary(t, store, kubelet, "kubelet"); file.Path != filepath.Join(root, kubeletPath) {
		t.Errorf("it was copied to %s", file.Path)
	}
	wantImages(t, store, "a.tar=a b.tar=b")
	files, err := store.Packages(t.Context(), "debian", "amd64")
	if err != nil || len(files) != 1 || contentOf(t, files[0]) != "deb" {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestDirectoryChecksumsInEveryForm(t *testing.T) {
	for _, name := range []string{"kubelet.sha256", sumsName} {
		for _, form := range []string{
			"@  kubelet\n", "@ *kubelet", "@\t./kubelet\r\n", "SHA256 (kubelet) = @\n", "SHA2-256(kubelet)= @\n",
			"\ufeff@  kubelet\n",
		} {
			root := t.TempDir()
			if name == sumsName {
				form += "\n" + sum("other") + "  kube-proxy\n"
			}
			write(t, root, path.Join(path.Dir(kubeletPath), name),
				strings.Replace(form, "@", strings.ToUpper(sum("good")), 1))
			store := open(t, Options{Source: root})
			write(t, root, kubeletPath, "good")
			wantBinary(t, store, kubelet, "good")
			write(t, root, kubeletPath, "bad")
			wantError(t, binaryError(t, store, kubelet), ErrChecksum, sum("good"), sum("bad"), name)
		}
	}
}

func TestUselessChecksumFileIsAnError(t *testing.T) {
	for _, test := range []struct{ name, text, words string }{
		{"kubelet.sha256", "", "exactly one"},
		{sumsName, "<html>", "holds no SHA-256"},
		{sumsName, sum("good") + "  " + kubeletPath, "inside the directory"},
	} {
		root := t.TempDir()
		write(t, root, kubeletPath, "good")
		write(t, root, path.Join(path.Dir(kubeletPath), test.name), test.text)
		wantError(t, binaryError(t, open(t, Options{Source: root}), kubelet), ErrChecksum, test.words)
	}
}

// Archives are padded, and reproducible builds fix the time, so neither tells two versions apart.
func TestFileReplacedWithTheSameSizeAndTime(t *testing.T) {
	options := Options{Source: t.TempDir(), CacheDir: t.TempDir()}
	store := open(t, options)
	var previous stamp
	for _, content := range []string{"one", "two"} {
		// The kernel's clock is coarse, so write until it has moved.
		for {
			write(t, options.Source, kubeletPath, content)
			file, err := os.Open(filepath.Join(options.Source, kubeletPath))
			expect.OK(t, err)
			expect.OK(t, os.Chtimes(file.Name(), time.Time{}, time.Unix(1, 0)))
			now, err := stampOf(file)
			expect.OK(t, err)
			expect.OK(t, file.Close())
			if now != previous {
				previous = now
				break
			}
		}
		wantBinary(t, open(t, options), kubelet, content)
		wantBinary(t, store, kubelet, content)
	}
}

func TestBadRequests(t *testing.T) {
	root := t.TempDir()
	_, err := Open(Options{Source: filepath.Join(root, "absent")})
	wantError(t, err, ErrMissing, "correct --artifacts")
	store := open(t, Options{Source: root})
	for words, ref := range map[string]Ref{
		"not a project": {Project: "..", Arch: "amd64", Name: "x"},
		"architecture":  {Project: Etcd, Arch: "riscv64", Name: "etcd"},
		"not the name":  {Project: Etcd, Arch: "amd64", Name: "../etcd"},
	} {
		wantError(t, binaryError(t, store, ref), nil, words)
	}
	_, err = store.Packages(t.Context(), "arch", "amd64")
	wantError(t, err, nil, "debian or rhel")
}
