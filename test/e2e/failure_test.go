//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const hooks = `hooks:
  - {name: "it's \"$(touch /pwned)\" 100%", when: pre-join, script: hooks/note.sh,
     env: {NOTE: "a 'b' $(touch /pwned)\n%s"}}
  - {name: create, when: pre-create, roles: [etcd, controlplane], script: hooks/note.sh}
  - {name: created, when: post-create, roles: [controlplane], script: hooks/note.sh}
  - {name: gate, when: post-join, script: hooks/gate.sh, env: {TOKEN: {fromEnv: KEELSON_SECRET_TOKEN}}}
  - {name: leave, when: pre-remove, onFailure: warn, run: "echo cannot leave; false"}
  - {name: left, when: post-remove, script: hooks/note.sh}
  - {name: destroy, when: pre-destroy, script: hooks/note.sh}
  - {name: destroyed, when: post-destroy, script: hooks/note.sh}
`

func gate(host string) string {
	return "#!/bin/bash\nif [[ $KEELSON_HOST == " + host + " ]]; then echo \"no entry with $TOKEN\"; exit 7; fi\n"
}

func TestFailuresAndHooks(t *testing.T) {
	names := []string{"cp-1", "w-1", "w-2"}
	c := drive.New(t, names...)
	for _, name := range names {
		c.On(name, `mkdir -p /etc/kubernetes /opt/cni/bin /var/lib/kubelet /etc/cni/net.d
			for file in /etc/kubernetes/theirs /opt/cni/bin/theirs /var/lib/kubelet/config.json; do
				echo theirs >$file; done
			iptables -A INPUT -p tcp --dport 9 -j DROP`)
	}
	blank := footprints(c, names...)
	c.Env = []string{"KEELSON_SECRET_TOKEN=swordfish"}
	c.Put(drive.Plane, "cp-1")
	c.Put(drive.Worker, "w-1", "w-2")

	chapter(t, c, "a failed creation is rolled back", func(t *testing.T) {
		c.Components = "kube-apiserver: {extraArgs: {no-such-flag: x}}"
		c.Commit("create with a bad flag")
		contains(t, c.Once(1, "--keep-failed").Error, "unknown flag: --no-such-flag")
		equal(t, "etcd after --keep-failed", c.On("cp-1", "systemctl is-active etcd"), "active")
		contains(t, c.Once(1).Error, "rolled back", "unknown flag: --no-such-flag")
		equal(t, "the phase", drive.Decode[state.State](c.Start("state", "show", "-o", "json").Exits(0)).Cluster.Phase,
			state.RolledBack)
		untouched(c, blank)
	})

	chapter(t, c, "a worker whose hook fails is rolled back alone", func(t *testing.T) {
		c.Components, c.More = "", hooks
		c.Write("hooks/note.sh", `printf '%s|' "$KEELSON_EVENT $KEELSON_CLUSTER $KEELSON_HOST $KEELSON_ROLES$NOTE" `+
			`>>/run/hooks; echo "$KEELSON_ADDRESS $KEELSON_COMMIT $(id -u)"`)
		c.Write("hooks/gate.sh", gate("w-2"))
		commit := c.Commit("create with hooks")
		pass := c.Once(4)
		equal(t, "the other worker", row(t, pass, "w-1").Result, state.HostJoined)
		contains(t, row(t, pass, "w-2").Cause, `post-join hook "gate"`, "status 7")
		c.Kubeconfig()
		c.Must(c.NodesAre("cp-1", "w-1"))
		untouched(c, map[string]string{"w-2": blank["w-2"]})
		equal(t, "what the hooks saw", c.On("cp-1", "cat /run/hooks; ls /pwned 2>/dev/null || true"),
			"pre-create lab cp-1 etcd,controlplane|pre-join lab cp-1 etcd,controlplanea 'b' $(touch /pwned)\n"+
				"%s|post-create lab cp-1 etcd,controlplane|")
		history := c.Start("state", "history", "--steps").Exits(0,
			c.Machines["cp-1"].Address.String()+" "+commit+" 0", `100%`,
			"no entry with ***")
		equal(t, "the history holds the secret", strings.Contains(history.Output(), "swordfish"), false)

		c.Write("hooks/gate.sh", gate("nobody"))
		equal(t, "the result", row(t, c.Apply("fix the hook"), "w-2").Result, state.HostJoined)
		c.Whole()
	})

	chapter(t, c, "add-ons", func(t *testing.T) { addons(t, c) })
	chapter(t, c, "lost state", func(t *testing.T) { lostState(t, c, names) })
	chapter(t, c, "full disks", func(t *testing.T) { fullDisks(t, c) })

	chapter(t, c, "cleanup stops at a busy mount", func(t *testing.T) {
		c.On("w-2",
			`volume=/var/lib/kubelet/pods/gone/volumes/data; mkdir -p /srv/data $volume
				echo precious >/srv/data/file; mount --bind /srv/data $volume
			systemd-run -q --unit busy -p WorkingDirectory=$volume -p Type=exec sleep 1000`)
		c.Drop("w-2")
		c.Commit("remove a worker with a busy volume")
		contains(t, row(t, c.Once(4), "w-2").Cause, "volumes/data is still mounted")
		c.On("w-2", "systemctl stop busy")
		contains(t, strings.Join(c.Once(0).Warnings, "\n"), `pre-remove hook "leave"`)
		equal(t, "the volume's data", c.On("w-2", "cat /srv/data/file"), "precious")
		untouched(c, map[string]string{"w-2": blank["w-2"]})
	})

	chapter(t, c, "destroy", func(t *testing.T) {
		c.Put(drive.Worker, "w-2")
		c.Apply("add it again")
		c.Create(web("doomed", 2, ""))
		available(c, "doomed", 2)
		c.On("cp-1", "rm /run/hooks")
		c.Each((*lab.Host).PowerOff, "w-2")
		c.Start("destroy").Exits(3, "--yes")
		pass := drive.Decode[state.Pass](c.Start("destroy", "--yes", "-o", "json").Exits(4))
		inOrder(t, pass, "remove worker w-1", "remove controlplane cp-1", "remove etcd cp-1")
		equal(t, "the dead host", row(t, pass, "w-2").Result, state.HostCleanupPending)
		equal(t, "the hooks", c.On("cp-1", "tr '|' '\\n' </run/hooks | cut -d ' ' -f 1 | xargs"),
			"pre-destroy post-remove post-destroy")

		c.Each((*lab.Host).PowerOn, "w-2")
		c.On("w-2", "iptables -A INPUT -p tcp --dport 9 -j DROP")
		equal(t, "the guard", c.Once(3).Refusals[0].Guard, "paused")
		untouched(c, blank)
		c.Start("resume").Exits(0)
		equal(t, "a cluster was created", c.Once(0).Created, true)
		c.Whole()
	})
}

func addons(t *testing.T, c *drive.Cluster) {
	c.Write("addons/widgets/a-widget.yaml",
		"{apiVersion: lab.test/v1, kind: Widget, metadata: {name: one, namespace: team}, size: 1}")
	c.Write("addons/widgets/b-namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: team}}")
	c.Write("addons/widgets/c-definition.yaml",
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.lab.test},
spec: {group: lab.test, scope: Namespaced, names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true,
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	c.Write("addons/settings/kustomization.yaml", "{generatorOptions: {disableNameSuffixHash: true}, "+
		"configMapGenerator: [{name: settings, literals: [colour=red]}]}")
	c.More = hooks + "addons: [addons/widgets, addons/settings]"
	c.Apply("add add-ons")
	equal(t, "the widget", c.Kubectl("-n", "team", "get", "widget", "one", "-o", "jsonpath={.size}"), "1")
	c.Kubectl("patch", "configmap", "settings", "-p", `{"data": {"colour": "blue"}}`)
	c.Once(0)
	equal(t, "the edited object", c.Kubectl("get", "configmap", "settings", "-o", "jsonpath={.data.colour}"), "red")

	c.More = hooks + "addons: [addons/widgets, {path: addons/settings, prune: false}]"
	c.Apply("prepare to hand one over")
	c.More = hooks
	c.ApplyApproved("drop both", "addon-prune")
	c.Shows("", "get", "customresourcedefinitions", "-o", "name")
	c.Kubectl("get", "configmap", "settings")
	c.Settled()
}

func lostState(t *testing.T, c *drive.Cluster, hosts []string) {
	running := invocations(c, services, hosts...)
	recipient, key := ageKey(c)
	backup := filepath.Join(t.TempDir(), "backup.age")
	c.Start("state", "backup", backup, "--age-recipient", recipient).Exits(0)

	c.Must(os.Truncate(filepath.Join(c.State, "state.json"), 0))
	refusedBy(t, c.Once(3), "state-missing")
	c.Start("state", "recover", backup, "--age-identity", key).Exits(0, "paused")
	c.Start("resume").Exits(0)
	c.Settled()

	c.Must(os.RemoveAll(c.State))
	pass := c.Once(3)
	refusedBy(t, pass, "state-missing")
	contains(t, pass.Refusals[0].Message, "keelson state recover")
	c.Start("state", "recover").Exits(0, "3 hosts", "paused")
	c.Start("resume").Exits(0)
	c.Settled()
	equal(t, "the outcome", c.Once(0).Outcome, state.Unchanged)
	// These are the credentials from before the loss.
	c.Must(c.NodesAre(hosts...))
	equal(t, "what runs", invocations(c, services, hosts...), running)
	equal(t, "the mode of the keys on the host", c.On("cp-1", "stat -c %a%U /etc/keelson/*keys.json | xargs"),
		"600root 600root")
}

func fullDisks(t *testing.T, c *drive.Cluster) {
	c.On("w-1",
		`cp -a /etc/kubernetes /run/kubernetes
			mount -t tmpfs -o size=1m full /etc/kubernetes; cp -a /run/kubernetes/. /etc/kubernetes
		cat /dev/zero >/etc/kubernetes/filler 2>/dev/null || true`)
	files := func() string { return c.On("w-1", "find /etc/kubernetes -type f -exec md5sum {} + | sort") }
	before := files()
	c.Hosts["w-1"] = drive.Entry{Roles: drive.Worker, More: "components: {kubelet: {config: {maxPods: 50}}}"}
	c.Commit("change a file on a full disk")
	contains(t, row(t, c.Once(4), "w-1").Cause, "kubelet.yaml", "disk full")
	equal(t, "the files", files(), before)
	c.On("w-1", "umount /etc/kubernetes")

	roomy, small := c.State, t.TempDir()
	c.Must(syscall.Mount("full", small, "tmpfs", 0, "size=4m"))
	defer func() { c.Must(syscall.Unmount(small, 0)) }()
	c.State = filepath.Join(small, "state")
	c.Must(os.CopyFS(c.State, os.DirFS(roomy)))
	if os.WriteFile(filepath.Join(small, "filler"), make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	c.Start("reconcile", "--once").Exits(1, "no space left on device")
	equal(t, "the files", c.On("w-1", "grep -c maxPods /etc/kubernetes/kubelet.yaml || true"), "0")
	c.Start("state", "show").Exits(0)
	c.State = roomy
	c.Once(0)
	c.Shows("50", "get", "node", "w-1", "-o", "jsonpath={.status.capacity.pods}")
}
