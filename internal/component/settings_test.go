package component_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// flagValues gives what a unit has for a flag, with spaces between its repeats.
func (w *world) flagValues(name component.Name, flag string) string {
	var values []string
	pattern := regexp.MustCompile(`--` + flag + `=([^\s"]*)`)
	for _, match := range pattern.FindAllSubmatch(w.file(name, ".service").Content, -1) {
		values = append(values, strings.ReplaceAll(string(match[1]), "%%", "%"))
	}
	return strings.Join(values, " ")
}

func TestFlagsAddToKeelsonsOrDisplaceThem(t *testing.T) {
	const plugins, mode = "enable-admission-plugins", "authorization-mode"
	for _, c := range []struct{ given, flag, want string }{
		{plugins + ": AlwaysPullImages", plugins, "NodeRestriction,AlwaysPullImages"},
		{plugins + ": [A, 'B,C']", plugins, "NodeRestriction,A,B,C"},
		{plugins + ": ''", plugins, "NodeRestriction"},
		{plugins + ": [A, NodeRestriction]", plugins, "A NodeRestriction"},
		{mode + ": Webhook", mode, "Node,RBAC,Webhook"},
		{mode + ": 'Node,Webhook,RBAC'", mode, "Node,Webhook,RBAC"},
		{"requestheader-allowed-names: sso", "requestheader-allowed-names", "front-proxy-client,sso"},
		{"authorization-config: /etc/a", mode, ""},
		{"authorization-config: ''", mode, "Node,RBAC"},
		{"authorization-config: [/etc/a, '']", mode, "Node,RBAC"},
	} {
		w := newWorld("components: {kube-apiserver: {extraArgs: {" + c.given + "}}}")
		expect.Same(t, c.want, w.flagValues(component.APIServer, c.flag))
	}
}

func TestOneEvictionThresholdLeavesTheOthersOn(t *testing.T) {
	w := newWorld("components: {kubelet: {config: {evictionHard: {memory.available: 500Mi, nodefs.available: 0%}}, " +
		"extraArgs: {eviction-hard: imagefs.available<1Gi}}}")
	var config struct{ EvictionHard map[string]string }
	expect.OK(t, json.Unmarshal(w.file(component.Kubelet, "kubelet.yaml").Content, &config))
	expect.Same(t, map[string]string{
		"memory.available": "500Mi", "nodefs.available": "0%", "nodefs.inodesFree": "5%",
		"imagefs.available": "1Gi", "imagefs.inodesFree": "5%",
	}, config.EvictionHard)
	expect.Same(t,
		"imagefs.inodesFree<5%,memory.available<500Mi,nodefs.available<0%,nodefs.inodesFree<5%,imagefs.available<1Gi",
		w.flagValues(component.Kubelet, "eviction-hard"))
	expect.Same(t, spec.ArgValues{"imagefs.available<1Gi"}, w.Spec.Components["kubelet"].ExtraArgs["eviction-hard"])
}

func TestAKubeletOnOneAddressIsAskedThere(t *testing.T) {
	for settings, want := range map[string]string{
		"{}":                                "",
		"{config: {address: 0.0.0.0}}":      "",
		"{config: {address: '::'}}":         "",
		"{config: {address: 192.0.2.7}}":    "192.0.2.7",
		"{extraArgs: {address: 192.0.2.8}}": "192.0.2.8",
	} {
		var asked []string
		for _, leaf := range newWorld("components: {kubelet: " + settings + "}").render(component.Kubelet).Leaves {
			if leaf.ServedAt != 0 {
				asked = append(asked, string(expect.Must(leaf.ServedOn.MarshalText())))
			}
		}
		expect.Same(t, []string{want}, asked)
	}
}

// A stored commit is not validated again, and is still repaired.
func TestSettingsThatAreNowRefusedStillRender(t *testing.T) {
	w := newWorld("")
	w.Spec.Components = spec.Components{
		spec.ComponentKubelet: {
			ExtraArgs: map[string]spec.ArgValues{"cgroup-driver": {"cgroupfs"}},
			Config:    map[string]json.RawMessage{"maxpods": []byte("500"), "evictionHard": []byte("null")},
		},
	}
	expect.Same(t, "cgroupfs", w.flagValues(component.Kubelet, "cgroup-driver"))
	expect.Same(t, true, strings.Contains(string(w.file(component.Kubelet, "kubelet.yaml").Content), `"maxpods": 500`))
}

func TestDualWritesEndOnceNoOlderServerRuns(t *testing.T) {
	gates := func(minor int, old bool) string {
		w := newWorld("components: {kube-apiserver: {extraArgs: {feature-gates: Mine=true}}}")
		w.machine.ControlPlaneVersion.Minor, w.OldAllocator = minor, old
		_, rest, _ := strings.Cut(string(w.file(component.APIServer, ".service").Content), "--feature-gates=")
		return strings.Trim(strings.Fields(rest)[0], `"`)
	}
	expect.Same(t, "DisableAllocatorDualWrite=true,Mine=true", gates(33, false))
	expect.Same(t, "Mine=true", gates(33, true))
	expect.Same(t, "Mine=true", gates(32, true))
	expect.Same(t, "Mine=true", gates(34, false))
}
