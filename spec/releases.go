package spec

import (
	"fmt"
	"slices"
	"strings"
)

// This file has every version that Keelson knows. The sources are kubernetes.io/releases, kubeadm's constants and
// containerd's RELEASES.md. A change to a default needs a new component.RenderVersion.

// DefaultKubernetesVersion is what a first cluster file gets.
func DefaultKubernetesVersion() Version { return Version{1, 37, 3} }

// DefaultEtcdVersion is what a new cluster gets when its file names none.
func DefaultEtcdVersion() Version { return Version{3, 5, 36} }

// DefaultContainerdVersion is a long-term release, for hosts that have none that works.
func DefaultContainerdVersion() Version { return Version{2, 3, 9} }

// DefaultRuncVersion is from the series that the default containerd is tested with.
func DefaultRuncVersion() Version { return Version{1, 5, 4} }

// CNIPluginsVersion is what the default containerd is built against.
func CNIPluginsVersion() Version { return Version{1, 9, 1} }

// The minor releases of etcd 3 whose flags Keelson knows.
const oldestEtcdMinor, newestEtcdMinor = 4, 7

// Series is a minor release of Kubernetes 1, and what goes with it.
type Series struct {
	Minor int
	// EndOfLife is the day of its last fixes, as YYYY-MM-DD.
	EndOfLife      string
	Pause, CoreDNS string
	// Etcd is the least that upstream supports. Keelson refuses an older minor release, and warns of an older patch.
	Etcd Version
	// LeastContainerd is the least that can work at all.
	LeastContainerd Version
	// Containerd has the least supported release of each of containerd's series. Later series count as supported.
	Containerd []Version
}

// KubernetesSeries lists the minor releases that Keelson installs, from the oldest.
func KubernetesSeries() []Series {
	// The CRI's version 1 came with containerd 1.6, and its RuntimeConfig, which 1.38 needs, with 2.0.
	criV1, runtimeConfig := Version{1, 6, 0}, Version{2, 0, 0}
	etcd34, etcd35 := Version{3, 4, 0}, Version{3, 5, 24}
	return []Series{
		{30, "2025-07-15", "3.10.1", "1.12.1", etcd34, criV1, []Version{criV1}},
		{31, "2025-11-11", "3.10.1", "1.12.1", etcd34, criV1, []Version{criV1}},
		{32, "2026-02-28", "3.10.1", "1.12.1", etcd34, criV1, []Version{{1, 6, 36}, {1, 7, 24}, {2, 0, 1}}},
		{33, "2026-06-28", "3.10.1", "1.12.1", etcd34, criV1, []Version{{1, 6, 36}, {1, 7, 24}, {2, 0, 4}}},
		{34, "2026-10-27", "3.10.1", "1.12.1", etcd34, criV1, []Version{{1, 6, 39}, {1, 7, 28}, {2, 0, 6}, {2, 1, 3}}},
		{35, "2027-02-28", "3.10.1", "1.13.1", etcd35, criV1, []Version{{1, 7, 28}, {2, 1, 5}}},
		{36, "2027-06-28", "3.10.2", "1.14.2", etcd35, criV1, []Version{{2, 2, 0}}},
		// These two dates follow from the policy of 14 months, and the last row's versions are those of the one before.
		{37, "2027-10-28", "3.10.2", "1.14.6", etcd35, criV1, []Version{{2, 3, 0}}},
		{38, "2028-02-28", "3.10.2", "1.14.6", etcd35, runtimeConfig, []Version{{2, 3, 0}}},
	}
}

// Series is that of the cluster's version, or the nearest for one that an earlier release has accepted.
func (k Kubernetes) Series() Series {
	all := KubernetesSeries()
	return all[min(max(k.Version.Minor-all[0].Minor, 0), len(all)-1)]
}

// RefusesEtcd says why this Kubernetes cannot run on an etcd, or nothing if it can.
func (s Series) RefusesEtcd(etcd Version) string {
	if etcd.IsZero() || etcd.Minor >= s.Etcd.Minor {
		return ""
	}
	return fmt.Sprintf("Kubernetes 1.%d does not support etcd %s", s.Minor, etcd)
}

// ContainerdAdvice names the releases of containerd that are supported, or nothing if this one is.
func (s Series) ContainerdAdvice(have Version) string {
	sameSeries := func(least Version) bool {
		return have.Major == least.Major && have.Minor == least.Minor && have.Patch >= least.Patch
	}
	if slices.ContainsFunc(s.Containerd, sameSeries) || have.Compare(s.Containerd[len(s.Containerd)-1]) >= 0 {
		return ""
	}
	var names []string
	for _, least := range s.Containerd {
		names = append(names, least.String())
	}
	return fmt.Sprintf("containerd %s is not supported with Kubernetes 1.%d, which wants %s, or later",
		have, s.Minor, strings.Join(names, ", "))
}

func (r *report) checkVersions(c *Cluster) {
	all, series := KubernetesSeries(), c.Kubernetes.Series()
	r.checkMinor("kubernetes.version", c.Kubernetes.Version, "Kubernetes", 1, all[0].Minor, all[len(all)-1].Minor)
	if r.checkMinor("etcd.version", c.Etcd.Version, "etcd", 3, oldestEtcdMinor, newestEtcdMinor) {
		if refusal := series.RefusesEtcd(c.Etcd.Version); refusal != "" {
			r.add("etcd.version", refusal, fmt.Sprintf("use %s or later, and upgrade etcd first", series.Etcd))
		}
	}
	// Older releases have no static build.
	leastContainerd := slices.MaxFunc([]Version{{1, 7, 0}, series.LeastContainerd}, Version.Compare)
	r.checkLeast("containerd.version", c.Containerd.Version, "containerd", leastContainerd)
	r.checkLeast("runc.version", c.Runc.Version, "runc", Version{1, 1, 0})
}

func (r *report) checkMinor(at keyPath, version Version, product string, major, oldest, newest int) (ok bool) {
	if !r.given(at) || version.Major == major && version.Minor >= oldest && version.Minor <= newest {
		return true
	}
	remedy := fmt.Sprintf("use a release from %d.%d to %[1]d.%[3]d", major, oldest, newest)
	if version.Compare(Version{major, newest, 0}) > 0 {
		remedy += ", or a newer Keelson"
	}
	r.add(at, fmt.Sprintf("%s %s is not supported", product, version), remedy)
	return false
}

func (r *report) checkLeast(at keyPath, version Version, product string, least Version) {
	if r.given(at) && version.Compare(least) < 0 {
		r.add(at, fmt.Sprintf("%s %s is not supported", product, version), fmt.Sprintf("use %s or later", least))
	}
}
