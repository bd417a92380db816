//go:build lab && long

package e2e

import (
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/test/internal/kubeadm"
	"keelson.dev/keelson/test/internal/lab"
)

func threePlanes() kubeadm.Options {
	return kubeadm.Options{Planes: []string{"cp-1", "cp-2", "cp-3"}, Workers: []string{"w-1"}}
}

// replaceHost commits the file with a new machine in the place of a host, or with none.
func (i *inheritance) replaceHost(old, fresh string) {
	c := i.c
	c.Helper()
	var file map[string]any
	c.Must(yaml.Unmarshal([]byte(i.file), &file))
	hosts := file["hosts"].([]any)
	at := slices.IndexFunc(hosts, func(host any) bool { return host.(map[string]any)["name"] == old })
	if entry := hosts[at].(map[string]any); fresh == "" {
		file["hosts"] = slices.Delete(hosts, at, at+1)
	} else {
		c.Boot(fresh)
		entry["name"], entry["address"] = fresh, c.Machines[fresh].Address.String()
		delete(entry, "internalAddress")
	}
	text, err := yaml.Marshal(file)
	c.Must(err)
	i.file = string(text)
	i.forgetNode(old)
	c.CommitText("take "+old+" out", i.file)
}

// reboot cuts the hosts' power, one after the other, and waits until all works again without Keelson.
func (i *inheritance) reboot(hosts ...string) {
	c := i.c
	c.Helper()
	for _, host := range hosts {
		c.Each((*lab.Host).PowerOff, host)
		c.Each((*lab.Host).PowerOn, host)
		c.Shows(c.On(host, "cat /proc/sys/kernel/random/boot_id"), "get", "node", host,
			"-o", "jsonpath={.status.nodeInfo.bootID}")
		i.works()
	}
}

// restores takes a snapshot, deletes the Secret, and gets it back.
func (i *inheritance) restores(says ...string) {
	c := i.c
	c.Helper()
	c.Start("snapshot", "save", "good").Exits(0)
	c.Kubectl("delete", "secret", "word")
	c.Start("snapshot", "restore", "good").Exits(3, says...)
	c.Start("snapshot", "restore", "good", "--yes").Exits(0)
	i.works()
}

func TestLongAdoptAndGoOn(t *testing.T) {
	options := threePlanes()
	options.Version = lab.OldKubernetesVersion
	i := inherit(t, options)
	i.services = probeServices(t, i.c)
	c, all := i.c, i.old.Hosts()

	chapter(t, c, "some hosts, and reboots among them", func(t *testing.T) {
		i.run(t, "adopt w-1 cp-2", "w-1", "cp-2")
		c.Settled()
		i.reboot("w-1", "cp-2", "cp-3")
		i.standsWith(t, "w-1", "cp-2")
		c.Settled()
	})
	chapter(t, c, "an upgrade of kubeadm's packages changes nothing", func(t *testing.T) {
		c.On("w-1", `cd /usr/lib/systemd/system/kubelet.service.d; cp 10-kubeadm.conf new; mv new 10-kubeadm.conf
systemctl daemon-reload; systemctl enable -q kubelet; systemctl restart kubelet`)
		runsOursAlone(t, c, "w-1")
	})
	upgraded := strings.ReplaceAll(i.file, lab.OldKubernetesVersion, lab.KubernetesVersion)
	chapter(t, c, "no upgrade before the end", func(*testing.T) {
		c.CommitText("upgrade too early", upgraded)
		c.Start("reconcile", "--once").Exits(3, "adopt finish")
		c.CommitText("revert", i.file)
	})
	chapter(t, c, "the rest, and the end", func(t *testing.T) {
		i.run(t, "adopt", all...)
		i.run(t, "adopt finish", all...)
		i.finished(t, all...)
	})
	chapter(t, c, "an upgrade", func(t *testing.T) {
		i.file = upgraded
		c.CommitText("upgrade", i.file)
		i.during(t, func() { c.Once(0) })
		i.standsWith(t, all...)
		kubeletsAre(t, c, lab.KubernetesVersion)
	})
	chapter(t, c, "a control-plane host is replaced", func(t *testing.T) {
		i.replaceHost("cp-3", "cp-4")
		i.during(t, func() { c.Once(0) })
		i.servers = append(i.servers, "cp-4")
		c.Must(c.NodesAre("cp-1", "cp-2", "cp-4", "w-1"))
		equal(t, "the credentials left on cp-3", c.On("cp-3", "find /etc/kubernetes /var/lib/kubelet -type f"), "")
	})
	chapter(t, c, "a restore", func(*testing.T) {
		i.restores()
		c.Settled()
	})
}

func TestLongAdoptThroughDisasters(t *testing.T) {
	i := inherit(t, threePlanes())
	c := i.c
	i.run(t, "adopt w-1 cp-2", "w-1", "cp-2")

	chapter(t, c, "a dead member is replaced", func(t *testing.T) {
		c.Each((*lab.Host).Destroy, "cp-3")
		c.Shows("Unknown", "get", "node", "cp-3", "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)
		i.replaceHost("cp-3", "cp-4")
		contains(t, c.Start("plan").Exits(0).Output(), "undo")
		writer := c.KeepWritingAs(i.kubeconfig, i.servers...)
		c.Start("reconcile", "--once").Exits(0)
		writer.Check()
		i.servers = append(i.servers, "cp-4")
		i.works()
		equal(t, "the members that vote", strings.Count(i.memberIDs(), "false"), 3)
		c.Start("adopt", "undo", "--yes").Exits(3, "undo ended")
	})
	hosts := []string{"cp-1", "cp-2", "cp-4", "w-1"}
	chapter(t, c, "a restore", func(*testing.T) {
		i.restores()
		c.Eventually("the Nodes", func() error { return c.NodesAre(hosts...) })
	})
	chapter(t, c, "the end", func(t *testing.T) {
		i.during(t, func() {
			c.Start("adopt", "--yes").Exits(0)
			c.Start("adopt", "finish", "--yes").Exits(0)
		})
		for _, host := range hosts {
			runsOursAlone(t, c, host)
		}
		i.finished(t, hosts...)
	})
}

func TestLongAdoptWithoutQuorum(t *testing.T) {
	i := inherit(t, threePlanes())
	c := i.c
	i.run(t, "adopt w-1", "w-1")

	chapter(t, c, "etcd is recovered from an inherited survivor", func(*testing.T) {
		c.Each((*lab.Host).PowerOff, "cp-2", "cp-3")
		c.Start("etcd", "recover").Exits(3, "adopt undo")
		c.Start("etcd", "recover", "--yes").Exits(4)
		c.Start("adopt", "undo", "--yes").Exits(3, "undo ended")
	})
	chapter(t, c, "the old members come back, and join afresh", func(t *testing.T) {
		c.Each((*lab.Host).PowerOn, "cp-2", "cp-3")
		c.Once(0)
		i.works()
		for _, host := range i.old.Hosts() {
			runsOursAlone(t, c, host)
		}
		equal(t, "the members that vote", strings.Count(i.memberIDs(), "false"), 3)
		c.Settled()
	})
}

func TestLongAdoptKubespray(t *testing.T) {
	i := inherit(t, kubeadm.Options{
		Kubespray: true, Planes: []string{"cp-1", "cp-2"}, Etcd: []string{"cp-1", "cp-2", "e-1"},
		Workers: []string{"w-1"},
	})
	i.services = probeServices(t, i.c)
	c, all := i.c, i.old.Hosts()

	chapter(t, c, "an adoption", func(t *testing.T) {
		i.run(t, "adopt", all...)
		c.Eventually("the proxy on localhost:6443", func() error {
			_, err := c.Machines["w-1"].Run(c.Context(), "curl -fksSm 5 https://127.0.0.1:6443/readyz")
			return err
		})
		equal(t, "the timer", c.On("cp-1", "systemctl is-active k8s-certs-renew.timer || true"), "inactive")
		i.reboot("cp-2")
		i.standsWith(t, all...)
		c.Settled()
	})
	chapter(t, c, "an undo", func(t *testing.T) {
		i.run(t, "adopt undo")
		i.old.AwaitReady()
		equal(t, "the pods left on a host that was no Node", c.On("e-1", "pgrep containerd || true"), "")
	})
	chapter(t, c, "an adoption to the end", func(t *testing.T) {
		i.run(t, "adopt", all...)
		i.run(t, "adopt finish", all...)
		i.finished(t, all...)
		equal(t, "the address of DNS", c.Kubectl("-n", "kube-system", "get", "services",
			"-o", "jsonpath={.items[*].spec.clusterIP}"), "10.233.0.3")
	})
	chapter(t, c, "a member with Kubespray's name is replaced", func(t *testing.T) {
		i.replaceHost("e-1", "e-2")
		i.during(t, func() { c.Once(0) })
		members := i.memberIDs()
		contains(t, members, "etcd1", "etcd2", "e-2")
		equal(t, "the number of members", strings.Count(members, "started"), 3)
	})
}
