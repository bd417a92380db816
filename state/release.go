package state

import (
	"cmp"
	"strings"

	"keelson.dev/keelson/spec"
)

// ReleaseID names a Helm release, as NAMESPACE/NAME. The name is also its add-on's.
type ReleaseID string

// ReleaseIn names an add-on's release.
func ReleaseIn(namespace, addon string) ReleaseID { return ReleaseID(namespace + "/" + addon) }

// Namespace is where Helm keeps its record.
func (id ReleaseID) Namespace() string {
	namespace, _, _ := strings.Cut(string(id), "/")
	return namespace
}

// Name is also that of the add-on.
func (id ReleaseID) Name() string {
	_, name, _ := strings.Cut(string(id), "/")
	return name
}

// Release is an add-on's Helm release.
type Release struct {
	// Digest is that of the chart and values that are deployed, as Revision. It is empty while they are being changed.
	Digest   string `json:"digest,omitempty"`
	Revision int    `json:"revision,omitempty"`
	Origin   Origin `json:"origin,omitempty"`
	// Keep lets the release stay in the cluster when it leaves the commit.
	Keep bool `json:"keep,omitempty"`
	// Timeout is the add-on's, for an uninstall when the commit no longer has that.
	Timeout spec.Duration `json:"timeout,omitzero"`
	// Checksums has the SHA-256 of each version of a repository's chart that has been deployed.
	Checksums Checksums `json:"checksums,omitempty"`
}

// WithRelease returns the cluster with a release's record put, or without it for nil.
func (c Cluster) WithRelease(id ReleaseID, release *Release) *Cluster {
	c.Releases = withEntry(c.Releases, id, *cmp.Or(release, &Release{}), release != nil)
	return &c
}

// Checksums has the SHA-256 of published charts, by "REPOSITORY/NAME:VERSION".
type Checksums = map[string]string

// WithChartChecksums returns the cluster with an add-on's checksums put, or without any if there are none.
func (c Cluster) WithChartChecksums(addon string, checksums Checksums) *Cluster {
	c.ChartChecksums = withEntry(c.ChartChecksums, addon, checksums, len(checksums) > 0)
	return &c
}
