package inherited

import (
	"cmp"
	"encoding/json"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec"
)

// Kubelet has the settings of a kubelet that may stand in its flags or in its file, and that an adoption depends on.
// Those that neither gives are empty.
type Kubelet struct {
	CgroupDriver             string
	ClusterDNS               []string
	ClusterDomain            string
	ContainerRuntimeEndpoint string
	StaticPodPath            string
	Authentication           struct{ X509 struct{ ClientCAFile string } }
}

// KubeletOf lays a kubelet's flags over its configuration, which is JSON.
func KubeletOf(flags Flags, config []byte) (k Kubelet) {
	// A value of the wrong type stays empty; the kubelet would not have started with it.
	_ = json.Unmarshal(config, &k)
	for flag, field := range map[string]*string{
		"cgroup-driver": &k.CgroupDriver, "cluster-domain": &k.ClusterDomain, "pod-manifest-path": &k.StaticPodPath,
		"container-runtime-endpoint": &k.ContainerRuntimeEndpoint,
		"client-ca-file":             &k.Authentication.X509.ClientCAFile,
	} {
		*field = cmp.Or(flags.Get(flag), *field)
	}
	if servers := flags.List("cluster-dns"); servers != nil {
		k.ClusterDNS = servers
	}
	return k
}

// Config is a component's configuration file as JSON, with the kubelet's drop-ins. It is nil where it has none.
func (h Host) Config(name spec.ComponentName) []byte {
	var config []byte
	flags := h.Components[name].Flags
	for _, file := range append([]string{flags.Get("config")}, h.within(flags.Get("config-dir"))...) {
		part, err := yaml.YAMLToJSON(h.Files[file])
		switch {
		case err != nil || part[0] != '{' || file != flags.Get("config") && !strings.HasSuffix(file, ".conf"):
		case config == nil:
			config = part
		default:
			// Both are JSON objects.
			config, _ = jsonpatch.MergePatch(config, part)
		}
	}
	return config
}

// Kubelet gives the settings with which a host's kubelet runs. Its own word counts before its files, which may have
// been edited since it started.
func (i *Inspection) Kubelet(host Host) Kubelet {
	config := host.Config(spec.ComponentKubelet)
	if node, _ := i.Node(host); node.KubeletConfig != nil {
		config = node.KubeletConfig
	}
	k := KubeletOf(host.Components[spec.ComponentKubelet].Flags, config)
	// Since 1.31 the runtime may choose the driver, whatever the kubelet was told.
	k.CgroupDriver = cmp.Or(host.CgroupDriver, k.CgroupDriver, "cgroupfs")
	return k
}
