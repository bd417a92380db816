package snapshot

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/state"
)

// unknownCluster stands in a file's name for the cluster of a snapshot that has no description.
const unknownCluster = "unknown"

// reference is NAME or NAME@CLUSTER-ID, which +RESTORED follows for a cluster that has been restored.
type reference struct{ name, clusterID, restored string }

func parseReference(text string) reference {
	name, cluster, _ := strings.Cut(text, "@")
	clusterID, restored, _ := strings.Cut(cluster, "+")
	if clusterID == unknownCluster {
		clusterID = ""
	}
	return reference{name, clusterID, restored}
}

// CheckReference says why this is neither a snapshot's name nor NAME@CLUSTER-ID.
func CheckReference(text string) error {
	name, clusterID, qualified := strings.Cut(text, "@")
	if qualified && !namePattern.MatchString(clusterID) {
		return fmt.Errorf("%q is not a snapshot name; after @ goes a cluster's ID, as `keelson snapshot list` shows",
			text)
	}
	return CheckName(name)
}

// Qualify ties a reference to a cluster, unless it names one itself or the cluster has no ID.
func Qualify(text string, cluster state.Cluster) string {
	if cluster.ID == "" || strings.Contains(text, "@") {
		return text
	}
	return Info{Name: text, Description: Description{ClusterID: cluster.ID, Restored: cluster.Restored}}.Reference()
}

// Reference tells the snapshot from other clusters' of the same name. Its objects in S3 are named so.
func (i Info) Reference() string {
	cluster := strings.TrimSuffix(i.ClusterID+"+"+i.Restored, "+")
	if !namePattern.MatchString(cluster) {
		cluster = unknownCluster
	}
	return i.Name + "@" + cluster
}

// clusterID is what the file's name says of its cluster, if anything.
func (f file) clusterID() string {
	if !f.sealed {
		return ""
	}
	return parseReference(f.stem).clusterID
}

// sameCluster reports whether two IDs may be of one cluster. An empty one is unknown.
func sameCluster(a, b string) bool { return a == "" || b == "" || a == b }

// Find gives the index of the snapshot that a reference means. Where it names
// no cluster and several have a snapshot of that name, the cluster's name decides.
func Find(infos []Info, text, clusterName string) (int, error) {
	ref := parseReference(text)
	var fitting []int
	var foreign *Info
	for i, info := range infos {
		switch {
		case info.Name != ref.name:
		case sameCluster(ref.clusterID, info.ClusterID):
			fitting = append(fitting, i)
		default:
			foreign = &info
		}
	}
	switch {
	case len(fitting) == 0 && foreign != nil:
		return 0, fmt.Errorf("%w: the one of that name is of another cluster (%s, %s), "+
			"and needs that cluster's state or an empty one", ErrNotFound, foreign.ClusterName, foreign.ClusterID)
	case len(fitting) == 0:
		return 0, ErrNotFound
	}
	fitting = prefer(fitting, func(i int) bool { return infos[i].ClusterID != "" })
	fitting = prefer(fitting, func(i int) bool { return infos[i].ClusterName == clusterName })
	fitting = prefer(fitting, func(i int) bool { return ref.clusterID != "" && infos[i].Restored == ref.restored })
	var choices []string
	for _, i := range fitting {
		info := infos[i]
		choices = append(choices, fmt.Sprintf("%s (%s)", info.Reference(), cmp.Or(info.ClusterName, "no name")))
	}
	slices.Sort(choices)
	choices = slices.Compact(choices)
	if len(choices) > 1 {
		return 0, fmt.Errorf("several clusters have a snapshot of that name; choose one of %s",
			strings.Join(choices, ", "))
	}
	return fitting[0], nil
}

// prefer keeps the candidates that pass the test, or all if none does.
func prefer(candidates []int, test func(int) bool) []int {
	if passed := slices.DeleteFunc(slices.Clone(candidates), func(i int) bool { return !test(i) }); len(passed) > 0 {
		return passed
	}
	return candidates
}
