package component

import (
	"path"

	"keelson.dev/keelson/spec"
)

// staticPodDirName is a directory under /run that systemd keeps for as long as the kubelet runs.
const staticPodDirName = "keelson-pods"

// ProofPod is a static pod that shows whether pods work on a Node. A static pod passes taints and admission policies,
// and this one needs only the image of every sandbox.
type ProofPod struct {
	// Dir is the StaticPodDir.
	Dir string
	// KubeletDir has a directory for each of the kubelet's pods.
	KubeletDir string
	Name, UID  string
	Manifest   []byte
	// HostManifest, if set, stands in while the host has no network plugin.
	HostManifest []byte
	// KubeletConfig and KubeletUnit are the files that limit its pods.
	KubeletConfig, KubeletUnit string
	// DualStack is set where it is to have an IPv6 address too.
	DualStack bool
}

// StaticPodDir is where a host's kubelet looks for static pods. It is empty where the cluster file has turned them off.
func StaticPodDir(cluster *spec.Cluster, host spec.Host) string {
	kubelet := cluster.Component(host, spec.ComponentKubelet)
	if kubelet.ExtraArgs["pod-manifest-path"] != nil || kubelet.Config["staticPodPath"] != nil {
		return textOf(kubelet, "pod-manifest-path", "staticPodPath")
	}
	return "/run/" + staticPodDirName
}

// staticPodDirFiles make kubeadm's directory on a host that has never had kubeadm, where no proof could start
// without it. The kubelet passes over hidden files. Any other path may be meant for a single manifest.
func staticPodDirFiles(cluster *spec.Cluster, host spec.Host) []File {
	const dir = KubernetesDir + "/manifests"
	if path.Clean(StaticPodDir(cluster, host)) != dir {
		return nil
	}
	return []File{publicFile(dir+"/.keelson", []byte("Keelson's proof starts its pods here.\n")).passive()}
}

// NewProofPod takes an ID of lower-case letters and digits that no other pod has.
func NewProofPod(cluster *spec.Cluster, host spec.Host, id string) ProofPod {
	pod := ProofPod{Dir: StaticPodDir(cluster, host), Name: "keelson-proof-" + id, UID: id}
	pod.KubeletDir = cluster.DataDirs.Kubelet
	pod.DualStack = cluster.Network.DualStack()
	pod.KubeletConfig, pod.KubeletUnit = kubeletConfigPath, UnitDir+"/"+Kubelet.Unit()
	// In a namespace that does not exist, the pod runs and the API never has it. Other plugins look it up there.
	const unlisted = "keelson-proof"
	manifest := func(namespace string, hostNetwork bool) []byte {
		// Only the sandbox is tried, and a container would double the cost. So the pod has an image that is never
		// there, unless the API would show that as a fault.
		image := "localhost/keelson-proof-needs-only-its-sandbox:0"
		if namespace != unlisted {
			image = cluster.Images.Pause
		}
		return render("proof-pod.json", struct {
			Name, UID, Namespace, Image string
			HostNetwork                 bool
		}{pod.Name, pod.UID, namespace, image, hostNetwork})
	}
	if cluster.Network.Plugin == spec.PluginRouted {
		pod.Manifest = manifest(unlisted, false)
	} else {
		pod.Manifest, pod.HostManifest = manifest("kube-system", false), manifest(unlisted, true)
	}
	return pod
}

// CarriesPods reports whether a change of the component can keep pods from starting, or from reaching Services.
func (n Name) CarriesPods() bool {
	return n == System || n == Containerd || n == Kubelet || n == KubeProxy
}
