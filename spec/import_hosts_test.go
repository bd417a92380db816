package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestAnImportReadsEggosOlderLists(t *testing.T) {
	cluster := eggo.cluster(t, eggoBase+`cluster-id: c
apiserver-endpoint: 198.51.100.10:8443
nodes: [{name: a, ip: 198.51.100.11}, {ip: 198.51.100.21}]
workers: [{name: w, ip: 198.51.100.22}]
loadbalances: [{name: lb, ip: 198.51.100.10}]
`)
	var hosts []string
	for _, host := range cluster.Hosts {
		hosts = append(hosts, fmt.Sprint(host.Name, host.Roles))
	}
	expect.Same(t, []string{"a[etcd controlplane worker]", "c-node-1[worker]", "lb[loadbalancer]", "w[worker]"}, hosts)
}

func TestNoImportLeavesAMachineOut(t *testing.T) {
	const other = "198.51.100.21"
	worker, node := "{name: b, ip: "+other+"}", "{address: "+other+", role: [worker]}"
	for name, c := range map[string]struct {
		format importCase
		text   string
	}{
		"a misspelt list":        {eggo, eggoBase + "wrokers: [" + worker + "]"},
		"a list in capitals":     {eggo, eggoBase + "Workers: [" + worker + "]"},
		"bare addresses":         {eggo, eggoBase + "worker: [" + other + "]"},
		"a list too deep":        {eggo, eggoBase + "network: {workers: [" + worker + "]}"},
		"a list in an entry":     {eggo, "masters: [{ip: 198.51.100.11, workers: [" + worker + "]}]"},
		"a repeated list":        {eggo, "masters: [" + worker + "]\n" + eggoBase},
		"a missing dash":         {eggo, "masters:\n- name: b\n  ip: " + other + "\n  name: a\n  ip: 198.51.100.11\n"},
		"a balancer's other key": {eggo, eggoBase + "loadbalance: {address: " + other + "}"},
		"a misspelt balancer":    {eggo, eggoBase + "loadbalancer: {ip: " + other + "}"},
		"a copied address":       {eggo, eggoBase + "workers: [" + worker + ", {name: c, ip: " + other + "}]"},
		"another port":           {eggo, eggoBase + "workers: [{ip: 198.51.100.11, port: 2202}]"},
		"RKE's repeated list":    {rke, "nodes: [" + node + "]\n" + rkeBase},
		"RKE's other list":       {rke, rkeBase + "workers: [" + node + "]"},
		"RKE's list too deep":    {rke, rkeBase + "ingress: {provider: none, nodes: [" + node + "]}"},
		"RKE's node in labels":   {rke, rkeNodeWith("address: a, extra: [" + node + "]")},
		"RKE's missing dash": {
			rke, rkeVersion + "nodes:\n- address: b\n  role: [worker]\n  address: a\n  role: [etcd, controlplane]\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if problems := c.format.refuse(t, c.text); !strings.Contains(problems[0].Message, "would be left out") {
				t.Errorf("got:\n%v", problems)
			}
		})
	}
}

func TestAnAddressNeedNotBeAMachine(t *testing.T) {
	cluster := rke.cluster(t, rkeNodeWith("address: a, labels: {ip: b, role: c}")+`
x-spare: &spare {address: d, role: [worker]}
bastion_host: {address: e, user: f}
services: {kubelet: {extra_args: {address: 0.0.0.0}}}
`)
	expect.Same(t, 1, len(cluster.Hosts))
}
