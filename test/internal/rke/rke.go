// Package rke builds a stand-in for a cluster of RKE 1 on lab hosts: Docker containers with RKE's names, keys, flags
// and ciphers, which run the lab's binaries. RKE and its images cannot be had here. It must not use Keelson.
package rke

import (
	"embed"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

//go:embed files
var files embed.FS

var templates = template.Must(template.ParseFS(files, "files/*"))

// Node is a host that has booted, with its roles.
type Node struct {
	Name                       string
	Etcd, ControlPlane, Worker bool
	// Address is filled in by Create.
	Address netip.Addr
}

// Cluster is what `rke up` would have left.
type Cluster struct {
	Nodes []Node
	// File is cluster.yml, State is cluster.rkestate, and Kubeconfig is kube_config_cluster.yml.
	File, State, Kubeconfig string

	c *drive.Cluster
}

// Create builds a cluster, waits until its Nodes and add-ons are ready, and makes c's kubectl use it. The first Node
// must have the control plane. The programs are those of [lab.BuildDocker].
func Create(c *drive.Cluster, docker []string, nodes ...Node) *Cluster {
	c.Helper()
	r := &Cluster{Nodes: slices.Clone(nodes), c: c}
	for i, node := range nodes {
		r.Nodes[i].Address = c.Machines[node.Name].Address
	}
	keys, err := newKeys(r.Nodes)
	c.Must(err)
	r.File, r.State, r.Kubeconfig = r.render("cluster.yml", r.Nodes[0]), keys.state(), keys.admin(r.Nodes[0].Address)
	var group errgroup.Group
	for _, node := range r.Nodes {
		script := r.render("docker.sh", node) + keys.deploy(node) + r.render("up.sh", node)
		group.Go(func() error { return r.install(node, docker, script) })
	}
	c.Must(group.Wait())
	c.UseKubeconfig(r.Kubeconfig)
	// The kubelets have no rights before this.
	c.Create(r.render("addons.yaml", r.Nodes[0]))
	for _, node := range r.Nodes {
		c.On(node.Name, "docker start kubelet kube-proxy")
	}
	c.Kubectl("-n", "kube-system", "create", "secret", "generic", "full-cluster-state",
		"--from-literal", "full-cluster-state="+r.State)
	for _, node := range r.Nodes {
		r.label(node)
	}
	r.AwaitReady()
	return r
}

func (r *Cluster) install(node Node, docker []string, script string) error {
	l, host := r.c.Lab, r.c.Machines[node.Name]
	send := func(path, script string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = host.Feed(r.c.Context(), script, file)
		return err
	}
	programs := map[string]string{}
	for _, path := range docker {
		programs[path] = "/usr/bin/"
	}
	for name, runs := range map[string]bool{
		"etcd": node.Etcd, "etcdctl": node.Etcd, "kubelet": true, "kube-proxy": true,
		"kube-apiserver": node.ControlPlane, "kube-controller-manager": node.ControlPlane,
		"kube-scheduler": node.ControlPlane,
	} {
		if runs {
			programs[l.Binary(name)] = "/usr/lib/rke/"
		}
	}
	for path, dir := range programs {
		if err := send(path, "install -D /dev/stdin "+dir+filepath.Base(path)); err != nil {
			return err
		}
	}
	if _, err := host.Feed(r.c.Context(), "cat >/run/up.sh; bash -eu /run/up.sh </dev/null",
		strings.NewReader(script)); err != nil {
		return err
	}
	for _, image := range []string{"pause", "busybox", "coredns"} {
		if err := send(l.Archive(image), "docker load -q"); err != nil {
			return err
		}
	}
	return nil
}

// Roles are in RKE's words.
func (n Node) Roles() []string {
	has := map[string]bool{"etcd": n.Etcd, "controlplane": n.ControlPlane, "worker": n.Worker}
	return slices.DeleteFunc([]string{"controlplane", "etcd", "worker"}, func(role string) bool { return !has[role] })
}

// Dashed is the address as the names of RKE's files have it.
func (n Node) Dashed() string { return strings.ReplaceAll(n.Address.String(), ".", "-") }

// Subnet is the Node's part of the pods' range, less its last number.
func (n Node) Subnet() string { return fmt.Sprint("10.42.", n.Address.As4()[3]) }

func (r *Cluster) label(node Node) {
	labels := []string{"label", "node", node.Name}
	for _, role := range node.Roles() {
		labels = append(labels, "node-role.kubernetes.io/"+role+"=true")
	}
	r.c.Eventually("the Node "+node.Name, func() error {
		_, err := r.c.TryKubectl("", labels...)
		return err
	})
	if node.Etcd && !node.Worker {
		r.c.Kubectl("taint", "node", node.Name, "node-role.kubernetes.io/etcd=true:NoExecute")
	}
}

// Names lists the Nodes.
func (r *Cluster) Names() (names []string) {
	for _, node := range r.Nodes {
		names = append(names, node.Name)
	}
	return names
}

// AwaitReady waits until all Nodes are ready, with the network's pod, and CoreDNS answers.
func (r *Cluster) AwaitReady() {
	c := r.c
	c.Helper()
	c.Eventually("the Nodes of RKE", func() error { return c.NodesAre(r.Names()...) })
	c.Shows(fmt.Sprint(len(r.Nodes)), "-n", "kube-system", "get", "daemonset", "lab-network",
		"-o", "jsonpath={.status.numberReady}")
	c.Shows("2", "-n", "kube-system", "get", "deployment", "coredns", "-o", "jsonpath={.status.readyReplicas}")
}

func (r *Cluster) render(file string, node Node) string {
	var text strings.Builder
	r.c.Must(templates.ExecuteTemplate(&text, file, struct {
		Node
		Nodes                              []Node
		Version, EtcdVersion               string
		PauseImage, BusyboxImage, DNSImage string
	}{node, r.Nodes, lab.KubernetesVersion, lab.EtcdVersion, lab.PauseImage, lab.BusyboxImage, lab.CoreDNSImage}))
	return text.String()
}
