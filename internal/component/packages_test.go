package component_test

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

func TestAHostGetsOneVersionOfEachPackage(t *testing.T) {
	cluster := newWorld("packages: {all: [curl, curl=1, jq=1, vim=1, haproxy=3], loadbalancer: [git]}").Spec
	machine := component.Machine{Roles: []spec.Role{spec.RoleLoadBalancer}}
	machine.Entry.Packages.All = []spec.Package{{Debian: "jq=2"}, {Debian: "vim"}, {RHEL: "git=1"}}
	host := facts.NewHost()
	host.Packages = map[string]bool{"jq": true, "jq=1": true, "vim": true, "vim=1": true}
	list := func(query func(*spec.Cluster, component.Machine, facts.Host) []string) string {
		return strings.Join(query(cluster, machine, host), " ")
	}
	expect.Same(t, "curl=1 git haproxy=3 jq=2 tar", list(component.MissingPackages))
	expect.Same(t, "curl=1 git jq=2", list(component.MissingExtraPackages))
	expect.Same(t, "curl=1 git haproxy=3 tar", list(component.AbsentPackages))
	expect.Same(t, "vim=1", list(component.PinsInPlace))

	component.SettlePackages(cluster, machine, &host)
	expect.Same(t, "", list(component.MissingPackages))
	machine.Entry.Packages = spec.Packages{}
	expect.Same(t, "jq=1", list(component.MissingPackages))
}

func TestANodeGetsTheCommandOfKubeProxysMode(t *testing.T) {
	for mode, want := range map[string]string{"iptables": "", "ipvs": "ipset", "nftables": "nftables"} {
		cluster := newWorld("components: {kube-proxy: {config: {mode: " + mode + "}}}").Spec
		machine, host := component.Machine{Roles: []spec.Role{spec.RoleWorker}}, facts.NewHost()
		component.SettlePackages(newWorld("").Spec, machine, &host)
		expect.Same(t, want, strings.Join(component.MissingPackages(cluster, machine, host), " "))
	}
}
