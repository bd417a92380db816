package addon_test

import (
	"fmt"
	"testing"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestAgents(t *testing.T) {
	mounting := func(kind, path string) addon.Object {
		return addon.Object{
			ObjectID: state.ObjectID{Group: "apps", Kind: kind, Namespace: "net", Name: "agent"},
			Manifest: fmt.Appendf(nil, `{"spec": {"template": {"spec": {"volumes": [{"name": "other"}, `+
				`{"hostPath": {"path": %q}}]}}}}`, path),
		}
	}
	for path, want := range map[string]int{
		"/etc/cni/net.d": 1, "/etc/cni/net.d/": 1, "/etc/cni": 1, "/etc/cni/net.d/10-own.conflist": 1,
		"/": 0, "/etc": 0, "/etc/cni/net.d.old": 0, "/opt/cni/bin": 0,
	} {
		got := addon.Agents([]addon.Object{mounting("DaemonSet", path), mounting("Deployment", path)})
		if len(got) != want {
			t.Errorf("%s: got %v, want %d", path, got, want)
		}
	}
	installation := state.ObjectID{Group: "operator.tigera.io", Kind: "Installation"}
	calico := addon.Agents([]addon.Object{{ObjectID: installation}})
	expect.Same(t, "calico-system/calico-node", calico[0].Namespace+"/"+calico[0].Name)
}
