//go:build lab && long

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/test/internal/lab"
)

// meshBytes takes many packets of full size.
const meshBytes = "200000"

// mesh has a pod on every Node. Drains leave those, so they live through the moves of the pod network.
const mesh = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: mesh}
spec:
  selector: {matchLabels: {app: mesh}}
  template:
    metadata: {labels: {app: mesh}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      containers:
        - name: web
          image: ` + lab.BusyboxImage + `
          command:
            - sh
            - -c
            - mkdir -p /www; head -c ` + meshBytes + ` /dev/zero >/www/big; exec httpd -f -p 8080 -h /www
---
{apiVersion: v1, kind: Service, metadata: {name: mesh}, spec: {selector: {app: mesh}, ports: [{port: 8080}]}}
`

func (c *campaign) podsReachEachOther(l layout) {
	tunnel, mtu := "", "1500"
	if l.encapsulation == spec.EncapsulationVXLAN {
		tunnel, mtu = "keelson-vx4789", "1450"
	}
	for _, name := range l.hosts() {
		c.same("the tunnel of "+name, tunnelsOn(c.Cluster, name), tunnel)
	}
	// Keelson does not wait for the pod of a Node that has just joined or booted.
	c.Eventually("pods reach each other", func() error { return c.fetchAcross(l.hosts(), mtu) })
}

// fetchAcross has each Node's pod fetch from every pod by its address, and from their Service by its name.
func (c *campaign) fetchAcross(nodes []string, mtu string) error {
	listed, err := c.TryKubectl("", "get", "pods", "-l", "app=mesh", "-o",
		`jsonpath={range .items[*]}{.spec.nodeName} {.metadata.name} {.status.podIP}{"\n"}{end}`)
	if err != nil {
		return err
	}
	podOn, servers := map[string]string{}, []string{"mesh.default.svc.cluster.local"}
	for _, node := range nodes {
		pod, address, running := strings.Cut(byFirstWord(listed)[node], " ")
		if !running {
			return fmt.Errorf("%s has no pod with an address:\n%s", node, listed)
		}
		podOn[node], servers = pod, append(servers, address)
	}
	script, want := "echo MTU $(cat /sys/class/net/eth0/mtu)", "MTU "+mtu
	for _, server := range servers {
		script += fmt.Sprintf("\necho %s $(timeout 5 wget -q -O- http://%[1]s:8080/big | wc -c)", server)
		want += "\n" + server + " " + meshBytes
	}
	for _, node := range slices.Sorted(maps.Keys(podOn)) {
		got, err := c.TryKubectl("", "exec", podOn[node], "--", "sh", "-c", script)
		if err != nil {
			return err
		}
		if got != want {
			return fmt.Errorf("the pod on %s got\n%s\nwant\n%s\nof the pods\n%s", node, got, want, listed)
		}
	}
	return nil
}

// oneHostHoldsTheAddress does not wait for an election: exit 0 has promised its end. Spares count too.
func (c *campaign) oneHostHoldsTheAddress(l layout) {
	found := holders(c.Cluster, l.address, campaignMachines...)
	if len(found) != 1 || !slices.Contains(l.planes, found[0]) {
		c.broken("%s is held by %v, want one of %v", l.address, found, l.planes)
	}
	former := otherOf(l.address, floatingA, floatingB)
	c.same("the holders of "+former, fmt.Sprint(holders(c.Cluster, former, campaignMachines...)), "[]")
	// So kubectl goes through the address, and checks that the certificate has it.
	c.same("the server of the kubeconfig", c.Kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.server}"),
		"https://"+l.address+":6443")
	c.Shows("ok", "get", "--raw", "/readyz")
}
