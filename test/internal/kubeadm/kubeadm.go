// Package kubeadm builds clusters on lab hosts with the real kubeadm, as its users run it or in Kubespray's layout.
// It must not use Keelson.
package kubeadm

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// Options describe a cluster. Its hosts must have booted.
type Options struct {
	// Planes are the control-plane hosts. The first is the cluster's endpoint.
	Planes, Workers []string
	// Version is lab.KubernetesVersion unless set.
	Version string
	// Kubespray gives that installer's names and paths, and encrypts Secrets. etcd is then a unit, on the hosts of
	// Etcd, which need not be Nodes, or else on those of Planes.
	Kubespray bool
	Etcd      []string
	// Bare is the least that gives ready Nodes: ECDSA keys, no add-ons and no routes between Nodes.
	Bare bool
	// Run, if set, runs the scripts in place of the lab.
	Run func(host, script string, input io.Reader) (string, error)
}

// Cluster is one that kubeadm has made, or is making.
type Cluster struct {
	Options
	// Kubeconfig is admin.conf, once Create has returned.
	Kubeconfig string

	c                                    *drive.Cluster
	token, certificateKey, encryptionKey string
	// discovery is a kubeconfig with only the cluster's address and CA.
	discovery string
}

// Create builds a cluster, waits until its Nodes and add-ons are ready, and makes c's kubectl use it.
func Create(c *drive.Cluster, options Options) *Cluster {
	c.Helper()
	k := New(c, options)
	k.Stage(k.Nodes()...)
	if k.Kubespray {
		k.startEtcd()
	}
	k.Init()
	k.Kubeconfig = k.Do(k.Planes[0], "cat /etc/kubernetes/admin.conf")
	c.UseKubeconfig(k.Kubeconfig)
	k.logged(k.Planes[0], k.render("addons.sh", k.Planes[0]), k.render("network.yaml", k.Planes[0]))
	k.JoinStaged(k.Nodes()[1:]...)
	k.AwaitReady()
	return k
}

// New is for those who take the steps of Create one by one.
func New(c *drive.Cluster, options Options) *Cluster {
	options.Version = cmp.Or(options.Version, lab.KubernetesVersion)
	options.Workers = slices.Clone(options.Workers)
	if options.Etcd == nil {
		options.Etcd = options.Planes
	}
	if options.Run == nil {
		options.Run = func(host, script string, input io.Reader) (string, error) {
			return c.Machines[host].Feed(c.Context(), script, input)
		}
	}
	return &Cluster{
		Options: options, c: c,
		token: randomHex(3) + "." + randomHex(8), certificateKey: randomHex(32), encryptionKey: randomHex(16),
	}
}

func randomHex(size int) string {
	data := make([]byte, size)
	rand.Read(data)
	return hex.EncodeToString(data)
}

// Nodes lists the control plane, and then the workers.
func (k *Cluster) Nodes() []string { return slices.Concat(k.Planes, k.Workers) }

// Hosts lists the Nodes, and then the hosts that run only etcd.
func (k *Cluster) Hosts() []string {
	hosts := k.Nodes()
	for _, name := range k.Etcd {
		if !slices.Contains(hosts, name) {
			hosts = append(hosts, name)
		}
	}
	return hosts
}

// Init runs kubeadm init on the first host, without its add-ons.
func (k *Cluster) Init() {
	first := k.Planes[0]
	k.logged(first, "kubeadm init --config /etc/kubeadm.yaml --upload-certs "+
		"--skip-phases=preflight,addon,show-join-command", "")
	k.discovery = k.Do(first, k.render("discovery.sh", first))
}

// JoinStaged joins hosts all at once, the control plane too: etcd admits one learner at a time, and kubeadm tries
// again.
func (k *Cluster) JoinStaged(names ...string) {
	k.onAll(names, func(name string) {
		k.logged(name, "cat >/etc/discovery.yaml; kubeadm join --config /etc/kubeadm.yaml --skip-phases=preflight",
			k.discovery)
		if k.Kubespray {
			k.Do(name, k.render("kubespray-joined.sh", name))
		}
	})
}

// Join adds a blank host as a worker, with a new token and the command that kubeadm prints.
func (k *Cluster) Join(name string) {
	k.c.Helper()
	k.Workers = append(k.Workers, name)
	k.Stage(name)
	command := strings.TrimSpace(k.Do(k.Planes[0], "kubeadm token create --print-join-command"))
	k.logged(name, "timeout 120 "+command+" --skip-phases=preflight", "")
	k.AwaitReady()
}

// AwaitReady waits until all Nodes are ready, and run kube-proxy's pod and the network's.
func (k *Cluster) AwaitReady() {
	c := k.c
	c.Helper()
	c.Eventually("the Nodes of kubeadm", func() error { return c.NodesAre(k.Nodes()...) })
	for _, name := range []string{"kube-proxy", "lab-network"} {
		c.Shows(fmt.Sprint(len(k.Nodes())), "-n", "kube-system", "get", "daemonset", name,
			"-o", "jsonpath={.status.numberReady}")
	}
	c.Shows("2", "-n", "kube-system", "get", "deployment", "coredns", "-o", "jsonpath={.status.readyReplicas}")
}

// Do runs a script as root, which must succeed.
func (k *Cluster) Do(name, script string) string { return k.feed(name, script, nil) }

// Logged is Do for a command whose output holds nothing but its progress.
func (k *Cluster) Logged(name, command string) { k.logged(name, command, "") }

func (k *Cluster) logged(name, command, input string) {
	title, _, _ := strings.Cut(command, "\n")
	k.c.Logf("%s begins: %s", name, title)
	output := k.feed(name, "exec 2>&1\n"+command, strings.NewReader(input))
	k.c.Logf("%s ends: %s\n%s", name, title, output)
}

func (k *Cluster) feed(name, script string, input io.Reader) string {
	output, err := k.Run(name, "set -eu\n"+script, input)
	if err != nil {
		k.c.Fatalf("%s: %.80s: %v\n%s", name, script, err, output)
	}
	return output
}

// onAll ends the caller too when one of its goroutines has ended the test.
func (k *Cluster) onAll(names []string, do func(name string)) {
	var group sync.WaitGroup
	done := make([]bool, len(names))
	for i, name := range names {
		group.Go(func() {
			do(name)
			done[i] = true
		})
	}
	group.Wait()
	if i := slices.Index(done, false); i >= 0 {
		k.c.Fatalf("the work on %s has failed", names[i])
	}
}
