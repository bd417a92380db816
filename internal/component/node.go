package component

import (
	"encoding/json"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
)

// KubeletPort is where API servers reach a kubelet.
const KubeletPort = 10250

const kubeletConfigPath = KubernetesDir + "/kubelet.yaml"

const rolePrefix = "node-role.kubernetes.io/"

// NodeMeta is what the Node of a host with these roles carries.
func NodeMeta(host spec.Host, roles []spec.Role) facts.NodeMeta {
	meta := facts.NodeMeta{
		Labels: map[string]string{}, Annotations: host.Annotations, Taints: slices.Clone(host.Taints),
	}
	var taintKey string
	for _, role := range roles {
		switch role {
		case spec.RoleEtcd, spec.RoleWorker:
			taintKey = rolePrefix + string(role)
		case spec.RoleControlPlane:
			taintKey = rolePrefix + "control-plane"
		default:
			continue
		}
		meta.Labels[taintKey] = ""
	}
	if taintKey != "" && !slices.Contains(roles, spec.RoleWorker) {
		meta.Labels["node.kubernetes.io/exclude-from-external-load-balancers"] = ""
	}
	maps.Copy(meta.Labels, host.Labels)
	own := func(taint spec.Taint) bool { return taint.Key == taintKey && taint.Effect == spec.NoSchedule }
	if taintKey != "" && !slices.Contains(roles, spec.RoleWorker) && !slices.ContainsFunc(meta.Taints, own) {
		meta.Taints = append(meta.Taints, spec.Taint{Key: taintKey, Effect: spec.NoSchedule})
	}
	return meta
}

// volumePluginDir keeps the kubelet and the controller manager from making directories under /usr.
func (l *Layout) volumePluginDir() string { return l.Spec.DataDirs.Kubelet + "/volumeplugins" }

// kubeletParts is what the kubelets of like hosts share. The certificates have no names yet, and the unit no flags.
type kubeletParts struct {
	custom          spec.Component
	binary          Binary
	client, serving Leaf
	unit            service
	args            flags
	files           []File
	health          Health
}

func (l *Layout) kubelet(machine Machine, parts kubeletParts) Component {
	host, addresses := machine.Entry, nodeAddresses(machine.Entry)
	client, serving := parts.client, parts.serving
	client.CommonName = "system:node:" + host.Name
	serving.CommonName, serving.Names = host.Name, canonicalNames(addresses)
	args, unit := maps.Clone(parts.args), parts.unit
	args["hostname-override"], args["node-ip"] = host.Name, strings.Join(addresses, ",")
	unit.Args = args.with(Kubelet, parts.custom)
	return Component{
		Version: parts.binary.Version, Binaries: []Binary{parts.binary}, Leaves: []Leaf{client, serving},
		Files:  slices.Concat([]File{l.unit(Kubelet, machine, unit)}, parts.files),
		Health: parts.health, Restored: l.Restored,
	}
}

func (l *Layout) kubeletParts(machine Machine) kubeletParts {
	custom := withEvictionDefaults(l.custom(machine, Kubelet))
	client := l.leaf("kubelet-client", pki.Leaf{Authority: pki.KubernetesCA, Group: "system:nodes", Client: true})
	serving := l.leaf("kubelet", pki.Leaf{Authority: pki.KubernetesCA}).
		servedAt(portOf(custom, "port", "port", KubeletPort))
	if address, err := netip.ParseAddr(textOf(custom, "address", "address")); err == nil && !address.IsUnspecified() {
		serving.ServedOn = address
	}
	access := l.kubeconfig(Kubelet, spec.LocalProxyPort, client)
	config := privateFile(kubeletConfigPath, withConfig(render("kubelet.json", struct {
		Serving                  Leaf
		DNS                      []netip.Addr
		Domain                   string
		VolumeDir, PodDir        string
		System                   facts.System
		KnowsCgroupV1Deprecation bool
		Ciphers                  []string
	}{
		serving, ClusterDNS(l.Spec.Network), l.Spec.Network.DNSDomain,
		l.volumePluginDir(), "/run/" + staticPodDirName,
		machine.System, machine.AgentVersion.Minor >= 35, strings.Split(strongCiphers, ","),
	}), custom))
	registration := registrationFile(NodeMeta(machine.Entry, machine.Roles).Taints, custom)
	binary := kubernetesBinary(Kubelet, machine.AgentVersion)
	return kubeletParts{
		custom: custom, binary: binary, client: client, serving: serving,
		unit: service{
			Description: "Kubernetes kubelet", Program: binary.Path(),
			Unit: []string{
				"After=" + strings.Join([]string{System.Unit(), Containerd.Unit(), Proxy.Unit()}, " "),
				"RequiresMountsFor=" + quote.Unit(l.Spec.DataDirs.Kubelet),
			},
			Service: []string{
				"RuntimeDirectory=" + staticPodDirName,
				// Swap can come back after boot, as with zram. The kubelet's own error says more than the script's.
				"ExecStartPre=-" + SystemScript,
			},
		},
		args: flags{
			"config": config.Path, "config-dir": path.Dir(registration.Path),
			"kubeconfig": access.Path, "root-dir": l.Spec.DataDirs.Kubelet,
		},
		files:  append([]File{config, access, l.shared.ca, registration}, staticPodDirFiles(l.Spec, machine.Entry)...),
		health: Health{Port: portOf(custom, "healthz-port", "healthzPort", 10248), Path: "/healthz"},
	}
}

// registrationFile closes the gap before Keelson can set the taints. They are read at registration only, so they
// stand in a file of their own, whose change restarts nothing.
func registrationFile(taints []spec.Taint, custom spec.Component) File {
	// Parse has made sure that the setting is JSON.
	text, _ := json.Marshal(struct {
		APIVersion string       `json:"apiVersion"`
		Kind       string       `json:"kind"`
		Taints     []spec.Taint `json:"registerWithTaints,omitempty"`
		// The kubelet fills in defaults again when it merges the files, and would take an empty list for none given.
		Enforced json.RawMessage `json:"enforceNodeAllocatable,omitempty"`
	}{"kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", taints, custom.Config["enforceNodeAllocatable"]})
	return publicFile(ConfigDir+"/kubelet.d/taints.conf", append(text, '\n')).passive()
}

// withEvictionDefaults spells out every threshold where the file gives some, since the kubelet turns off
// those that are left out. Where it gives none, the release's own defaults hold.
func withEvictionDefaults(custom spec.Component) spec.Component {
	thresholds := custom.EvictionHard()
	if custom.Config["evictionHard"] != nil {
		// A map of strings always encodes.
		custom.Config["evictionHard"], _ = json.Marshal(thresholds)
	}
	if given := custom.ExtraArgs["eviction-hard"]; given != nil {
		var all spec.ArgValues
		for _, signal := range slices.Sorted(maps.Keys(thresholds)) {
			if !strings.Contains(strings.Join(given, ","), signal) {
				all = append(all, signal+"<"+thresholds[signal])
			}
		}
		// The given text stays, so that the kubelet refuses a mistake in it.
		custom.ExtraArgs["eviction-hard"] = spec.ArgValues{strings.Join(append(all, given...), ",")}
	}
	return custom
}

// StaleCheckpoints lists the kubelet's checkpoints that were written under
// another policy than the file's. The kubelet refuses to start on those.
func StaleCheckpoints(cluster *spec.Cluster, host spec.Host, have facts.Host) []string {
	custom := cluster.Component(host, spec.ComponentKubelet)
	var stale []string
	for _, manager := range []struct{ kind, have string }{{"cpu", have.CPUPolicy}, {"memory", have.MemoryPolicy}} {
		want := "none"
		// What is not a string is the kubelet's to refuse.
		_ = json.Unmarshal(custom.Config[manager.kind+"ManagerPolicy"], &want)
		if values := custom.ExtraArgs[manager.kind+"-manager-policy"]; len(values) > 0 {
			want = values[len(values)-1]
		}
		if manager.have != "" && !strings.EqualFold(manager.have, want) {
			stale = append(stale, cluster.DataDirs.Kubelet+"/"+manager.kind+"_manager_state")
		}
	}
	return stale
}

const kubeProxyConfigPath = KubernetesDir + "/kube-proxy.yaml"

// kubeProxyParts is what the kube-proxies of like hosts share.
type kubeProxyParts struct {
	custom       spec.Component
	binary       Binary
	client       Leaf
	unit, access File
	health       Health
}

func (l *Layout) kubeProxy(machine Machine, parts kubeProxyParts) Component {
	config := privateFile(kubeProxyConfigPath, withConfig(render("kube-proxy.json", struct {
		Kubeconfig, Name, Address, PodCIDR string
		Container                          bool
	}{
		parts.access.Path,
		machine.Entry.Name,
		machine.Entry.InternalAddress.String(),
		l.Spec.Network.PodCIDR.String(),
		machine.System.Container,
	}), parts.custom))
	return Component{
		Version: parts.binary.Version, Binaries: []Binary{parts.binary}, Leaves: []Leaf{parts.client},
		Files:  []File{parts.unit, config, parts.access, l.shared.ca},
		Health: parts.health, Restored: l.Restored,
	}
}

func (l *Layout) kubeProxyParts(machine Machine) kubeProxyParts {
	custom := l.custom(machine, KubeProxy)
	client := l.leaf("kube-proxy", pki.Leaf{Authority: pki.KubernetesCA, CommonName: "system:kube-proxy", Client: true})
	binary := kubernetesBinary(KubeProxy, machine.AgentVersion)
	unit := service{
		Description: "Kubernetes Service proxy", Program: binary.Path(),
		Args: flags{"config": kubeProxyConfigPath}.with(KubeProxy, custom),
		Unit: []string{"After=" + System.Unit() + " " + Proxy.Unit()},
	}
	return kubeProxyParts{
		custom: custom, binary: binary, client: client,
		unit: l.unit(KubeProxy, machine, unit), access: l.kubeconfig(KubeProxy, spec.LocalProxyPort, client),
		health: Health{Port: portOf(custom, "", "healthzBindAddress", 10256), Path: "/livez"},
	}
}

// NodeMeta is what the machine's Node is to carry now.
func (m Machine) NodeMeta() facts.NodeMeta {
	entry := m.Entry
	if m.KeptTaints != nil {
		entry.Taints = m.KeptTaints
	}
	return NodeMeta(entry, m.Roles)
}
