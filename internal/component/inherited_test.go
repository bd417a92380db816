package component_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

const oldEncryption = `apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - {resources: [events], providers: [{identity: {}}]}
  - resources: [secrets, "*.example.com"]
    providers:
      - aescbc:
          keys: [{name: key2, secret: MDEyMzQ1Njc4OWFiY2RlZg==}, {name: "a: b", secret: ZmVkY2JhOTg3NjU0MzIxMA==}]
      - identity: {}
`

// inheritedKeys are the tests' usual ones, with a second CA in ca.crt.
func inheritedKeys() *pki.Keys {
	pair := func(purpose pki.Purpose) pki.Pair {
		key := keys.Rings[purpose].Current
		return pki.Pair{Public: []byte(key.Public), Private: []byte(key.Private)}
	}
	found := pki.Found{
		KubernetesCA: pair(pki.KubernetesCA), EtcdCA: pair(pki.EtcdCA), FrontProxyCA: pair(pki.FrontProxyCA),
		ServiceAccount: pair(pki.ServiceAccount), Encryption: []byte(oldEncryption),
	}
	found.KubernetesCA.Public = append(pair(pki.FrontProxyCA).Public, found.KubernetesCA.Public...)
	return expect.Must(pki.Inherit(keys.ClusterID, found, start))
}

func inheritedWorld(more string, inherited *pki.Keys, adopting bool) *world {
	w := newWorld(more)
	w.Keys = inherited
	if adopting {
		w.Adopting = state.Kubeadm
	}
	return w
}

// The golden file has each file that differs from an ordinary cluster's.
func TestGoldenOfAnAdoptedCluster(t *testing.T) {
	const path = "testdata/adopted.golden"
	ordinary := describe(newWorld("").all())
	var got strings.Builder
	for _, c := range inheritedWorld(`components: {kubelet: {config: {
  cgroupDriver: cgroupfs, clusterDNS: [169.254.25.10], staticPodPath: /etc/kubernetes/manifests}}}`,
		inheritedKeys(), true).all() {
		for _, file := range c.Files {
			text := mask(fmt.Sprintf("-------- %s %o\n%s\n", file.Path, file.Mode,
				strings.TrimSuffix(string(file.Content), "\n")))
			if !file.Passive && !strings.Contains(ordinary, text) && !strings.Contains(got.String(), text) {
				got.WriteString(text)
			}
		}
	}
	if *update {
		expect.OK(t, os.WriteFile(path, []byte(got.String()), 0o644))
	}
	expect.Same(t, string(expect.Must(os.ReadFile(path))), got.String())
}

func TestTheEndOfAnAdoptionRestartsOnlyTheControlPlane(t *testing.T) {
	inherited := inheritedKeys()
	host := inheritedWorld("", inherited, true).installed()
	expect.Same(t, "", summary(inheritedWorld("", inherited, true).fix(&host)))
	inherited = expect.Must(inherited.Rotate("finish", inherited.ToReplace(), start))
	for _, want := range []string{
		"(marker) (etcd) kube-apiserver kube-controller-manager", "(marker) (etcd) kube-apiserver",
		"(marker) (etcd) (kube-apiserver)",
	} {
		expect.Same(t, want, summary(inheritedWorld("", inherited, false).fix(&host)))
		inherited = inherited.Advance()
	}
}

func TestAHostsKeyFilesHoldAllThatWasInherited(t *testing.T) {
	w := inheritedWorld("", inheritedKeys(), true)
	plane := expect.Must(pki.Parse(w.file(component.APIServer, component.ControlPlaneKeysPath).Content))
	etcd := expect.Must(pki.Parse(w.file(component.Etcd, component.EtcdKeysPath).Content))
	plane.Rings[pki.EtcdCA] = etcd.Rings[pki.EtcdCA]
	expect.Same(t, w.Keys, plane)
}

func TestContainerdsHandlersFollowTheKubeletsCgroupDriver(t *testing.T) {
	handler := func(options string) *world {
		return newWorld(`components:
  kubelet: {extraArgs: {cgroup-driver: cgroupfs}}
  containerd: {config: {plugins: {io.containerd.cri.v1.runtime: {containerd: {runtimes: {
    gpu: {runtime_type: io.containerd.runc.v2` + options + `}}}}}}}`)
	}
	config := string(handler("").file(component.Containerd, "config.toml").Content)
	expect.Same(t, 2, strings.Count(config, "SystemdCgroup = false"))
	w := handler(", options: {SystemdCgroup: true}")
	_, err := w.Render(component.Containerd, w.machine)
	expect.Error(t, err, "must use cgroupfs's cgroups")
}

func TestANetworkWithNoPodCIDRAndItsOwnDNSAddress(t *testing.T) {
	w := newWorld("network: {plugin: none, allocateNodeCIDRs: false, dnsAddress: 10.96.0.3}\n" +
		"proxy: {https: 'http://proxy.example.com:3128'}")
	rendered := describe(w.all())
	for _, want := range []string{
		"--allocate-node-cidrs=false", `"clusterCIDR": ""`, `"clusterDNS": ["10.96.0.3"]`, `"dnsAddress":"10.96.0.3"`,
		"127.0.0.1,10.96.0.0/12",
	} {
		if !strings.Contains(rendered, want) {
			t.Errorf("no file has %s", want)
		}
	}
	expect.Same(t, false, strings.Contains(rendered, "10.244.0.0/16") || strings.Contains(rendered, "invalid Prefix"))
}

func TestAnInheritedMemberKeepsItsNameAndTheMarkerHasIt(t *testing.T) {
	w := inheritedWorld("", inheritedKeys(), false)
	w.machine.Member = state.Member{ID: 7, Name: "etcd1"}
	expect.Same(t, true, strings.Contains(string(w.file(component.Etcd, "etcd.service").Content), "--name=etcd1"))
	marker := expect.Must(facts.ParseMarker(w.file(component.Identity, component.MarkerPath).Content))
	expect.Same(t, w.machine.Member, marker.Member)
}

func TestKubeletsAreVerifiedUnlessTheOldOnesSignTheirOwn(t *testing.T) {
	for _, unverified := range []bool{false, true} {
		w := inheritedWorld("", inheritedKeys(), true)
		w.UnverifiedKubelets = unverified
		unit := string(w.file(component.APIServer, "kube-apiserver.service").Content)
		expect.Same(t, !unverified, strings.Contains(unit, "--kubelet-certificate-authority"))
	}
}
