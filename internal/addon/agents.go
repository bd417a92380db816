package addon

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/state"
)

// Agent is a DaemonSet that sets up a network plugin on Nodes.
type Agent struct {
	state.ObjectID
	Addon string
}

// Agents finds the DaemonSets that mount the CNI's directory, and the one that Calico's operator would make.
func Agents(objects []Object) (agents []Agent) {
	for _, object := range objects {
		switch {
		case object.Is("apps", "DaemonSet") && mountsCNIDir(object):
			agents = append(agents, Agent{object.ObjectID, object.Addon})
		case object.Is("operator.tigera.io", "Installation"):
			id := state.ObjectID{Group: "apps", Kind: "DaemonSet", Namespace: "calico-system", Name: "calico-node"}
			agents = append(agents, Agent{id, object.Addon})
		}
	}
	return agents
}

func mountsCNIDir(object Object) bool {
	type volume struct{ HostPath struct{ Path string } }
	var daemon struct {
		Spec struct {
			Template struct{ Spec struct{ Volumes []volume } }
		}
	}
	// What does not fit is the API server's to refuse.
	_ = json.Unmarshal(object.Manifest, &daemon)
	return slices.ContainsFunc(daemon.Spec.Template.Spec.Volumes, func(v volume) bool {
		mounted := path.Clean(v.HostPath.Path)
		return mounted == path.Dir(component.NetworksDir) || strings.HasPrefix(mounted+"/", component.NetworksDir+"/")
	})
}
