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
)

//go:embed files/members.sh
var membersScript string

// kubeadmInstaller runs kubeadm as the keenest script would, through Keelson's own SSH client.
type kubeadmInstaller struct {
	cluster *drive.Cluster
	tool    *labkubeadm.Cluster
}

func newKubeadm(c *drive.Cluster) *kubeadmInstaller {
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
	return &kubeadmInstaller{c, labkubeadm.New(c, labkubeadm.Options{Planes: planes, Bare: true, Run: run})}
}

func (k *kubeadmInstaller) stage(shapes []shape) { k.tool.Stage(hostsOf(shapes)...) }

// kubeconfig is the super-admin's, which works before kubeadm has bound any role.
func (k *kubeadmInstaller) kubeconfig() string {
	return k.tool.Do(first, "cat /etc/kubernetes/super-admin.conf")
}

func (k *kubeadmInstaller) create() func() {
	return func() {
		k.tool.Init()
		k.tool.JoinStaged(created.nodes()[1:]...)
	}
}

func (k *kubeadmInstaller) join() (timed, finish func()) {
	var joining sync.WaitGroup
	return func() { joining.Go(func() { k.tool.JoinStaged(newWorker) }) }, joining.Wait
}

func (k *kubeadmInstaller) replace() func() {
	const kubectl = "kubectl --kubeconfig /etc/kubernetes/admin.conf "
	return func() {
		k.tool.JoinStaged(newPlane)
		k.tool.Logged(first, kubectl+"drain --ignore-daemonsets --delete-emptydir-data "+oldPlane)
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
