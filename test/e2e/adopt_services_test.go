//go:build lab

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// probeLog is on each Node, so that it outlasts the pod that writes it.
const probeLog = "/var/tmp/service-probe/log"

// probeManifests has a backend that ends gracefully, so that any failure is the cluster's.
const probeManifests = `
apiVersion: v1
kind: Service
metadata: {name: probed}
spec: {selector: {app: probed}, ports: [{port: 8080}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: probed}
spec: {minAvailable: 1, selector: {matchLabels: {app: probed}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: probed}
spec:
  replicas: 2
  selector: {matchLabels: {app: probed}}
  template:
    metadata: {labels: {app: probed}}
    spec:
      terminationGracePeriodSeconds: 4
      tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
      containers:
        - name: web
          image: %[1]q
          command: [sh, -c, "echo up >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: probe}
spec:
  selector: {matchLabels: {app: probe}}
  template:
    metadata: {labels: {app: probe}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      volumes: [{name: log, hostPath: {path: /var/tmp/service-probe, type: DirectoryOrCreate}}]
      containers:
        - name: probe
          image: %[1]q
          volumeMounts: [{name: log, mountPath: /probe}]
          readinessProbe: {exec: {command: [test, -e, /tmp/began]}, periodSeconds: 2, timeoutSeconds: 5}
          command:
            - sh
            - -c
            - |
              name() { nslookup -type=a probed.default.svc.cluster.local >/dev/null 2>&1; }
              service() { wget -q -T 5 -O /dev/null http://$PROBED_SERVICE_HOST:8080; }
              until name && service; do sleep 0.2; done; touch /tmp/began
              while sleep 0.3; do
                for what in name service; do $what && echo ok || echo "$(date +%%T) $what failed"; done
              done >>/probe/log
`

// serviceProbe watches Services and DNS from every Node, and knows what the old installer's add-ons were like.
type serviceProbe struct {
	t     *testing.T
	c     *drive.Cluster
	nodes []string
	// proxy and dns are descriptions, and proxyPods has those of the Nodes that have never been Keelson's.
	proxy, dns, dnsService string
	proxyPods              map[string]string
}

func probeServices(t *testing.T, c *drive.Cluster) *serviceProbe {
	t.Helper()
	p := &serviceProbe{t: t, c: c}
	p.nodes = strings.Fields(c.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}"))
	// The probes get the Service's address in their environment, so it must be there first.
	for manifest := range strings.SplitSeq(fmt.Sprintf(probeManifests, lab.BusyboxImage), "---\n") {
		c.Create(manifest)
	}
	c.Shows(strconv.Itoa(len(p.nodes)), "get", "daemonset", "probe", "-o", "jsonpath={.status.numberReady}")
	p.proxy, p.dns, p.dnsService, p.proxyPods = p.describeProxy(), p.describeDNS(), p.describeDNSService(), p.oldPods()
	return p
}

func (p *serviceProbe) get(path string, what ...string) string {
	return p.c.Kubectl(append([]string{"-n", "kube-system", "get", "--ignore-not-found", "-o", "jsonpath=" + path},
		what...)...)
}

func (p *serviceProbe) describeProxy() string {
	return p.get(`{.metadata.uid} {.metadata.annotations.keelson\.dev/handover} {.spec}`, "daemonset/kube-proxy")
}

func (p *serviceProbe) describeDNS() string {
	return p.get("{.spec}", "deployment/coredns") + p.get("{.data}", "configmap/coredns")
}

func (p *serviceProbe) describeDNSService() string {
	return p.get("{.items[*].metadata.uid} {.items[*].spec.clusterIP}", "services", "-l", "k8s-app=kube-dns")
}

// oldPods names the DaemonSet's pod on each Node.
func (p *serviceProbe) oldPods() map[string]string {
	pods := map[string]string{}
	for pair := range strings.FieldsSeq(p.get("{range .items[*]}{.spec.nodeName}={.metadata.name} {end}",
		"pods", "-l", "k8s-app=kube-proxy")) {
		node, pod, _ := strings.Cut(pair, "=")
		pods[node] = pod
	}
	return pods
}

func (p *serviceProbe) same(what, got, want string) {
	p.t.Helper()
	if got != want {
		p.t.Errorf("%s:\n%s\nwant\n%s", what, got, want)
	}
}

// mixed checks a cluster in which just these Nodes are Keelson's.
func (p *serviceProbe) mixed(own ...string) {
	p.t.Helper()
	now := p.oldPods()
	for _, node := range own {
		delete(p.proxyPods, node)
		p.same("the old kube-proxy on "+node, now[node], "")
	}
	for node, pod := range p.proxyPods {
		p.same("the old kube-proxy on "+node, now[node], pod)
	}
	p.same("CoreDNS", p.describeDNS(), p.dns)
}

// undone checks a cluster that has been given back. Call mixed before the undo, for the Nodes that it concerns.
func (p *serviceProbe) undone() {
	p.t.Helper()
	p.mixed()
	p.same("kube-proxy's DaemonSet", p.describeProxy(), p.proxy)
	p.same("Keelson's objects", p.get("{.items[*].metadata.name}", "configmap/keelson-inventory",
		"clusterrolebinding/keelson:cluster-admins", "clusterrolebinding/keelson:kubelet-api-admin"), "")
	if p.proxyPods = p.oldPods(); p.proxy == "" {
		return
	}
	p.same("kube-proxy's pods that are up to date", p.get("{.status.updatedNumberScheduled}", "daemonset/kube-proxy"),
		strconv.Itoa(len(p.proxyPods)))
	for _, node := range p.nodes {
		if p.proxyPods[node] == "" {
			p.t.Errorf("kube-proxy runs on %v, and not on %s", slices.Sorted(maps.Keys(p.proxyPods)), node)
		}
	}
}

// finished checks a cluster whose adoption is finished.
func (p *serviceProbe) finished() {
	p.t.Helper()
	p.same("the Service of DNS", p.describeDNSService(), p.dnsService)
	p.same("the volumes of CoreDNS", p.get("{.spec.template.spec.volumes[*].name}", "deployment/coredns"), "config")
	p.same("the old installer's objects", p.get("{.items[*].metadata.name}", "daemonset/kube-proxy",
		"configmap/kube-proxy", "configmap/kubeadm-config", "configmap/kubelet-config", "secret/full-cluster-state",
		"configmap/keelson-coredns-handover", "clusterrolebinding/kubeadm:kubelet-bootstrap"), "")
	p.same("the bootstrap tokens", p.get("{.items[*].metadata.name}", "secrets",
		"--field-selector", "type=bootstrap.kubernetes.io/token"), "")
}

// noGap checks that no probe has failed since the last call, on all Nodes but these.
func (p *serviceProbe) noGap(except ...string) {
	p.t.Helper()
	for _, node := range p.nodes {
		if slices.Contains(except, node) {
			// It may be down.
			_, _ = p.c.Machines[node].Run(p.c.Context(), ": >"+probeLog)
			continue
		}
		lines := strings.Split(p.c.On(node, "cat "+probeLog+"; : >"+probeLog), "\n")
		failed := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "ok" })
		if p.t.Logf("%d probes of a Service and its name from %s", len(lines), node); len(failed) > 0 {
			p.t.Errorf("on %s, %d of them failed or none ran: %q", node, len(failed), failed[:min(len(failed), 20)])
		}
	}
}
