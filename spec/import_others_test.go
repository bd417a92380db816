package spec_test

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

var (
	k0sctl    = importCase{"k0sctl", "testdata/import/k0sctl.yaml", spec.ImportK0sctl, spec.ImportOptions{}}
	kubespray = importCase{"kubespray", "testdata/import/kubespray.ini", spec.ImportKubespray, spec.ImportOptions{}}
)

const (
	k0sBase       = "spec:\n  k0s: {version: 1.33.4+k0s.0}\n  hosts:\n  - {role: single, ssh: {address: a}}\n"
	inventoryBase = "[all:vars]\nkube_version=1.33.4\n[etcd]\na\n[kube_control_plane]\na\n"
)

func TestBothFormsOfAnInventoryGiveOneCluster(t *testing.T) {
	expect.Same(t, kubespray.cluster(t, read(t, kubespray.fixture)), kubespray.cluster(t, `
all:
  vars:
    ansible_user: ops
    cluster_name: shop.local
    kube_version: v1.32.4
    kube_network_plugin: flannel
    kube_proxy_mode: iptables
    kube_service_addresses: 10.50.0.0/18
    loadbalancer_apiserver: {address: 203.0.113.10, port: 8443}
  hosts:
    cp-1: {ansible_host: 203.0.113.11, ip: 198.51.100.11}
    bastion: {ansible_host: jump.example.com, ansible_user: gate}
  children:
    kube_control_plane:
      hosts:
        cp-1:
    etcd: {children: {kube_control_plane: }}
    kube_node:
      vars: {ansible_user: other}
      hosts:
        db-1: {ansible_host: 198.51.100.21, ansible_port: 2200, ansible_user: ops,
          node_taints: ["dedicated=db:NoSchedule"]}
      children:
        web:
          vars: {ansible_user: www, node_labels: {tier: web}}
          hosts:
            web-[09:10].example.com:
`))
}

func TestAnInventoryIsReadAsWindowsSavesIt(t *testing.T) {
	text := read(t, kubespray.fixture)
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), utf16Text(text, true),
		strings.ReplaceAll(text, "\n", " \t\n\t"),
	} {
		expect.Same(t, kubespray.cluster(t, text), kubespray.cluster(t, saved))
	}
}

func TestWhatK0sctlAndKubesprayCannotGive(t *testing.T) {
	for _, c := range []struct {
		format     importCase
		text, want string
	}{
		{k0sctl, k0sBase + "  - {role: worker, winrm: {address: b}}", "no address for SSH"},
		{k0sctl, k0sBase + "  - {role: worker, reset: true, ssh: {address: b}}", "is to remove this host"},
		{k0sctl, k0sBase + "  - {role: master, ssh: {address: b}}", "not one of k0sctl's roles"},
		{k0sctl, k0sBase + "  workers: [{ssh: {address: b}}]", "would be left out"},
		{rke, k0sBase, "`keelson import k0sctl`"},
		{kubespray, inventoryBase + "[kube_nodes]\nb\n", "kube_nodes.hosts.b: this machine would be left out"},
		{kubespray, inventoryBase + "[kube_node]\nb c\n", "8: this is not a line of an inventory"},
		{kubespray, inventoryBase + "[kube_node\nb\n", "7: this is not a line of an inventory"},
		{kubespray, inventoryBase + "[kube_node]\nb[a:c]\n", "nor a range"},
		{kubespray, inventoryBase + "[kube_node]\nb[1:99999]\n", "more than the limit"},
		{kubespray, "[etcd]\na\n[etcd:children]\nb\n[b:children]\netcd\n", "kube_control_plane has no hosts"},
		{kubespray, "all: {children: {kube_node: {b: }}}", "would be left out"},
		{
			kubespray, "kube_control_plane: {vars: {kube_version: 1.33.4}, hosts: {a: {b: {ansible_host: c}}}}",
			"left out",
		},
	} {
		t.Run(c.want, func(t *testing.T) {
			if problems := c.format.refuse(t, c.text); !strings.Contains(problems.Error(), c.want) {
				t.Errorf("got:\n%v", problems)
			}
		})
	}
}

func FuzzImportK0sctl(f *testing.F) { fuzzImport(f, k0sctl, k0sBase) }

func FuzzImportKubespray(f *testing.F) { fuzzImport(f, kubespray, inventoryBase) }
