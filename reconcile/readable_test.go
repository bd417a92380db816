package reconcile

import (
	"testing"

	"keelson.dev/keelson/internal/snapshot"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

func TestOnlyASnapshotOfANewerMinorReleaseIsUnreadable(t *testing.T) {
	cluster := &spec.Cluster{Etcd: spec.Etcd{Version: runningEtcd}, Kubernetes: spec.Kubernetes{Version: runningKubernetes}}
	for _, c := range []struct {
		etcd, kubernetes string
		current          *state.State
		words            string
	}{
		{"3.5.17", "1.33.2", withOneMember(), ""},
		{"3.4.37", "1.32.0", withOneMember(), ""},
		{"3.6.0", "1.33.1", withOneMember(), "it is from etcd 3.6.0, which 3.5.16 on cp-1 cannot read"},
		{"3.6.0", "1.33.1", &state.State{}, "set etcd.version to 3.6.0"},
		{"3.5.16", "1.34.0", withOneMember(), "set kubernetes.version to 1.34.0"},
	} {
		saved := snapshot.Info{Etcd: must(spec.ParseVersion(c.etcd)), Kubernetes: must(spec.ParseVersion(c.kubernetes))}
		wantError(t, readable(saved, c.current, cluster), c.words)
	}
}
