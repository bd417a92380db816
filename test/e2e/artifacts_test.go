//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func linkedArtifacts(c *drive.Cluster) string {
	artifacts := c.TempDir()
	c.Must(c.Lab.LinkArtifacts(artifacts))
	return artifacts
}

// artifactsWithDefaultEtcd offers the lab's etcd under the default version, of which the lab has no build.
func artifactsWithDefaultEtcd(c *drive.Cluster) string {
	artifacts := linkedArtifacts(c)
	c.Must(os.Symlink("v"+lab.EtcdVersion, filepath.Join(artifacts, "etcd", "v"+spec.DefaultEtcdVersion().String())))
	return artifacts
}

// artifactsWithRelease is the lab's artifact directory, with this content in each binary of the cluster's Kubernetes
// version.
func artifactsWithRelease(c *drive.Cluster, content string) (artifacts string, binaries []string) {
	artifacts = linkedArtifacts(c)
	release := filepath.Join(artifacts, "kubernetes", "v"+c.Kubernetes, "linux-amd64")
	// The links go first, or the writes would reach the lab's cache.
	c.Must(os.RemoveAll(release))
	c.Must(os.MkdirAll(release, 0o755))
	for _, name := range []string{
		"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet",
	} {
		binary := filepath.Join(release, name)
		c.Must(os.WriteFile(binary, []byte(content), 0o755))
		binaries = append(binaries, binary)
	}
	return artifacts, binaries
}

// artifactsWithPackage is the lab's artifact directory with a Debian package in it.
func artifactsWithPackage(c *drive.Cluster, name string, fields ...string) string {
	artifacts, tree := linkedArtifacts(c), c.TempDir()
	packages := filepath.Join(artifacts, "packages", "debian", "linux-amd64")
	for _, directory := range []string{packages, filepath.Join(tree, "DEBIAN"), filepath.Join(tree, "usr", "share")} {
		c.Must(os.MkdirAll(directory, 0o755))
	}
	control := "Package: " + name +
		"\nVersion: 1\nArchitecture: all\nMaintainer: Lab <lab@example.com>\nDescription: a test\n" +
		strings.Join(fields, "")
	c.Must(os.WriteFile(filepath.Join(tree, "DEBIAN", "control"), []byte(control), 0o644))
	c.Must(os.WriteFile(filepath.Join(tree, "usr", "share", name), []byte("installed\n"), 0o644))
	output, err := exec.CommandContext(c.Context(), "dpkg-deb", "--build", tree, packages).CombinedOutput()
	if err != nil {
		c.Fatalf("build a package: %v\n%s", err, output)
	}
	return artifacts
}
