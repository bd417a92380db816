package spec

import "encoding/json"

// ComponentName names a piece of a host's software.
type ComponentName string

// The components that the file can adjust.
const (
	ComponentEtcd              ComponentName = "etcd"
	ComponentAPIServer         ComponentName = "kube-apiserver"
	ComponentControllerManager ComponentName = "kube-controller-manager"
	ComponentScheduler         ComponentName = "kube-scheduler"
	ComponentKubelet           ComponentName = "kubelet"
	ComponentKubeProxy         ComponentName = "kube-proxy"
	ComponentContainerd        ComponentName = "containerd"
)

// Components adjusts components by name.
type Components map[ComponentName]Component

// Component adjusts one component.
type Component struct {
	// Flags, with or without their dashes. A list gives the flag once for each item. A value is one line. A host's
	// setting overrides by flag.
	//
	// Parse drops the dashes. Flags lays them over Keelson's own.
	ExtraArgs map[string]ArgValues `json:"extraArgs,omitempty"`
	// Environment variables, each text or `{fromEnv: NAME}`. A host's setting overrides by name.
	ExtraEnv map[string]Value `json:"extraEnv,omitempty"`
	// Merged into the configuration file of `kubelet`, `kube-proxy`, `kube-scheduler` or `containerd`. Maps merge, and
	// lists replace. A host's setting overrides by key, at every depth.
	Config map[string]json.RawMessage `json:"config,omitempty"`
	// Files for the hosts that run the component, readable by root alone. A host's setting overrides by path.
	Files []File `json:"files,omitempty"`
}

func (c Component) isEmpty() bool {
	return len(c.ExtraArgs)+len(c.ExtraEnv)+len(c.Config)+len(c.Files) == 0
}

// ArgValues is a scalar or a list in the file; the flag is given once for each.
type ArgValues []string

// File is put on the hosts that run a component, which restarts when it changes.
type File struct {
	// The absolute path on the host.
	Path string `json:"path"`
	// The file in the repository that gives the content. Set one of this, `content` and `fromEnv`.
	Source string `json:"source,omitempty"`
	// The content itself, for a file that is no secret.
	Content string `json:"content,omitempty"`
	// The `KEELSON_SECRET_…` variable that gives the content.
	FromEnv string `json:"fromEnv,omitempty"`
}

// Bytes is the file's content, given the repository's files by their names here, and the environment's secrets.
func (f File) Bytes(files map[string][]byte, secrets map[string]string) []byte {
	switch {
	case f.FromEnv != "":
		return []byte(secrets[f.FromEnv])
	case f.Content != "":
		return []byte(f.Content)
	}
	return files[f.Source]
}
