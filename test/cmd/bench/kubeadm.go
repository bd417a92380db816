package main

import (
	_ "embed"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/test/internal/drive"
	labkubeadm "keelson.dev/keelson/test/internal/kubeadm"
	"keelson.dev/keelson/test/internal/lab"
)

//go:embed files/members.sh
var membersScript string

const (
	kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf "
	drain   = kubectl + "drain --ignore-daemonsets --delete-emptydir-data "
)

// kubeadmInstaller runs kubeadm as the keenest script would, through Keelson's own SSH client.
type kubeadmInstaller struct {
	cluster *drive.Cluster
	tool    *labkubeadm.Cluster
}

func newKubeadm(c *drive.Cluster, version string) *kubeadmInstaller {
	pool, err := ssh.NewPool(ssh.Options{
		KeyFiles: []string{c.Lab.SSHKey()}, KnownHostsFile: c.Lab.KnownHosts(), ConfigFile: os.DevNull,
	})
	c.Must(err)
	c.Cleanup(pool.Close)
	run := func(name, script string, input io.Reader) (string, error) {
		var output strings.Builder
		host := pool.Host(ssh.Target{Address: c.Machines[name].Address.String(), SSH: spec.SSH{User: "ops"}})
		err := host.Run(c.Context(), ssh.Command{Script: script, Stdin: input, Stdout: &output})
		return output.String(), err
	}
	planes := slices.Clone(created.planes)
	if c.Machines[newPlane] != nil {
		planes = append(planes, newPlane)
	}
	options := labkubeadm.Options{Planes: planes, Version: version, Bare: true, Run: run}
	return &kubeadmInstaller{c, labkubeadm.New(c, options)}
}

func (k *kubeadmInstaller) stage(shapes []shape) { k.tool.Stage(hostsOf(shapes)...) }

// kubeconfig is the super-admin's, which works before kubeadm has bound any role.
func (k *kubeadmInstaller) kubeconfig() string {
	return k.tool.Do(first, "cat /etc/kubernetes/super-admin.conf")
}

// create joins control-plane hosts one after another, which is faster than to have them contend for etcd.
func (k *kubeadmInstaller) create() func() {
	return func() {
		k.tool.Init()
		var workers sync.WaitGroup
		defer workers.Wait()
		workers.Go(func() { k.tool.JoinStaged(created.workers...) })
		for _, name := range created.planes[1:] {
			k.tool.JoinStaged(name)
		}
	}
}

// upgrade follows kubeadm's manual, but leaves etcd and the certificates alone, as Keelson does here.
func (k *kubeadmInstaller) upgrade() func() {
	const version = lab.KubernetesVersion
	const plane = " --skip-phases=preflight,addon --etcd-upgrade=false --certificate-renewal=false"
	k.tool.StageUpgrade(version, created.nodes()...)
	return func() {
		for _, name := range created.nodes() {
			if name == first {
				k.tool.Logged(name, "kubeadm upgrade apply --yes v"+version+plane)
			} else {
				k.tool.Logged(name, "kubeadm upgrade node"+plane)
			}
			k.tool.Logged(first, drain+name)
			k.tool.Logged(name, "mv /usr/bin/kubelet.new /usr/bin/kubelet; systemctl restart kubelet")
			k.tool.Logged(first, kubectl+"wait --timeout 2m --for jsonpath={.status.nodeInfo.kubeletVersion}=v"+
				version+" node/"+name)
			k.tool.Logged(first, kubectl+"uncordon "+name)
		}
	}
}

func (k *kubeadmInstaller) join() (timed, finish func()) {
	var joining sync.WaitGroup
	return func() { joining.Go(func() { k.tool.JoinStaged(newWorker) }) }, joining.Wait
}

func (k *kubeadmInstaller) replace() func() {
	return func() {
		k.tool.JoinStaged(newPlane)
		k.tool.Logged(first, drain+oldPlane)
		k.tool.Logged(oldPlane, "kubeadm reset --force --skip-phases=preflight")
		k.tool.Logged(first, kubectl+"delete node "+oldPlane)
	}
}

// check matters because kubeadm reset only warns when it cannot remove a member.
func (k *kubeadmInstaller) check(s shape) {
	if got := strings.Fields(k.tool.Do(first, membersScript)); !slices.Equal(got, s.planes) {
		k.cluster.Fatalf("etcd's members are %v, want %v", got, s.planes)
	}
}
