package component_test

import (
	"encoding/json"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

// dualWorld adds keys to network, and top-level keys.
func dualWorld(network, more string) *world {
	w := newWorld(`network: {podCIDR: [10.244.0.0/16, "fd00:244::/56"], ` +
		`serviceCIDR: [10.96.0.0/12, "fd00:96::/112"], ` + network + "}\n" + more)
	address := netip.MustParseAddr("2001:db8::11")
	w.machine.Entry.InternalAddressIPv6 = address
	for i := range w.Spec.Hosts {
		w.Routes[w.Spec.Network.NodeRanges(podRange(i)).IPv6] = address
		address = address.Next()
	}
	return w
}

func TestGoldenDualStack(t *testing.T) {
	const path = "testdata/dual-stack.golden"
	w, plain := dualWorld("", ""), describeEach(newWorld(""))
	got := strings.Join(slices.DeleteFunc(describeEach(w), func(part string) bool {
		return slices.Contains(plain, part)
	}), "\n-------- ")
	if *update {
		expect.OK(t, os.WriteFile(path, []byte(got), 0o644))
	}
	expect.Same(t, string(expect.Must(os.ReadFile(path))), got)
	for _, file := range []component.File{
		w.file(component.Routes, "conflist"), w.file(component.Kubelet, "kubelet.yaml"),
	} {
		expect.Same(t, true, json.Valid(file.Content))
	}
}

// describeEach has each file by itself, so that the golden file holds only those that dual stack changes.
func describeEach(w *world) (parts []string) {
	for _, c := range w.all() {
		parts = append(parts, strings.Split(describe([]component.Component{c}), "\n-------- ")...)
	}
	return parts
}

func TestDualStackSettings(t *testing.T) {
	has := func(file component.File, text string, want bool) {
		t.Helper()
		if strings.Contains(string(file.Content), text) != want {
			t.Errorf("%s: want %q in it to be %t:\n%s", file.Path, text, want, file.Content)
		}
	}
	for host, pod := range map[int]string{1400: "1350", 1330: "1280", 1300: "1280"} {
		w := dualWorld("", "")
		w.Transport = state.Transport{Send: 4789}
		w.machine.System.SmallMTUs = map[netip.Addr]int{w.machine.Entry.InternalAddress: host}
		has(w.file(component.Routes, "conflist"), `"mtu": `+pod, true)
	}
	w := dualWorld("plugin: none, dns: none", "sysctls: {net.ipv6.conf.all.forwarding: 1}\n"+
		"proxy: {https: 'http://proxy.example.com:3128'}")
	has(w.file(component.ControllerManager, ".service"), "--node-cidr-mask-size-ipv6=64", true)
	has(w.file(component.Kubelet, "kubelet.yaml"), "fd00:96::a", false)
	has(w.file(component.System, "99-zz-keelson.conf"), "ipv6.conf.all.forwarding", false)
	expect.Same(t, "NO_PROXY=localhost,127.0.0.1,10.244.0.0/16,fd00:244::/56,10.96.0.0/12,fd00:96::/112,.svc,"+
		".cluster.local,::1", w.ProxyVariables()[3])
}
