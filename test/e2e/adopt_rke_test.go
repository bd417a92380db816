//go:build lab && long

package e2e

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
	"keelson.dev/keelson/test/internal/rke"
)

// This runs before TestMain enters the lab, from which nothing can be fetched.
var docker, errDocker = lab.BuildDocker(context.Background())

// ingress has a port of each worker, as RKE's ingress controller does, and is not drained. It is not root.
const ingress = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ingress}
spec:
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec: {terminationGracePeriodSeconds: 1, nodeSelector: {node-role.kubernetes.io/worker: "true"},
      containers: [{name: web, image: "lab.test/only-in-docker:1", imagePullPolicy: Never,
        ports: [{containerPort: 80, hostPort: 80}], securityContext: {runAsUser: 101},
        command: [sh, -c, "echo welcome >/dev/shm/index.html; exec httpd -f -p 80 -h /dev/shm"]}]}
`

// unboundVolumes depend on the container of HOST's kubelet.
const unboundVolumes = `
{apiVersion: v1, kind: PersistentVolume, metadata: {name: share},
  spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteMany], nfs: {server: files.invalid, path: /}}}
---
apiVersion: v1
kind: Pod
metadata: {name: database}
spec: {nodeName: HOST, restartPolicy: Never,
  volumes: [{name: data, hostPath: {path: /data, type: DirectoryOrCreate}}, {name: tmp, hostPath: {path: /tmp}}],
  containers: [{name: database, image: "` + lab.BusyboxImage + `", command: [touch, /db/table, /cache/page],
    volumeMounts: [{name: data, mountPath: /db, subPath: db}, {name: tmp, mountPath: /cache, subPath: cache}]}]}
`

// rkeStory is a stand-in for a cluster of RKE's, with its users in it.
type rkeStory struct {
	*takeover
	old     *rke.Cluster
	members string
	// containers has each host's.
	containers map[string]string
}

func newRKEStory(t *testing.T) *rkeStory {
	t.Helper()
	if errDocker != nil {
		t.Fatal(errDocker)
	}
	c := drive.New(t, "cp-1", "w-1")
	t.Cleanup(func() { tellOfDocker(t, c) })
	s := &rkeStory{containers: map[string]string{}}
	s.old = rke.Create(c, docker,
		rke.Node{Name: "cp-1", Etcd: true, ControlPlane: true, Worker: true},
		// With a member here, one of Keelson's is the peer of one of RKE's.
		rke.Node{Name: "w-1", Etcd: true, Worker: true})
	for _, host := range s.old.Names() {
		c.On(host, "docker commit -c 'LABEL own=yes' $(docker create "+lab.BusyboxImage+") lab.test/only-in-docker:1")
	}
	c.On("w-1", "docker run -d --name bystander --restart always --network none "+lab.BusyboxImage+" sleep 99999")
	c.Create(ingress)
	s.takeover = moveIn(c, s.old.Kubeconfig, []string{"cp-1"}, "w-1")
	s.members = c.On("cp-1", "docker exec etcd etcdctl member list | cut -d , -f 1-4,6 | sort")
	for _, host := range s.old.Names() {
		s.containers[host] = containersOfRKE(c, host)
	}
	return s
}

func tellOfDocker(t *testing.T, c *drive.Cluster) {
	if !t.Failed() {
		return
	}
	for name, host := range c.Machines {
		text, err := host.Run(context.Background(), `exec 2>&1; set +e; docker ps -a --format '{{.Names}} {{.Status}}'
for name in etcd kube-apiserver kube-controller-manager kubelet kube-proxy nginx-proxy; do
  docker logs $name 2>&1 | grep -v '^I[0-9]\|info"\|=info' | tail -n 6 | cut -c -400
done
journalctl -q -u docker -u containerd -u kubelet -u etcd -u kube-apiserver | grep -v =info | tail -n 20 | cut -c -400`)
		t.Logf("%s: %s%v", name, text, err)
	}
}

func containersOfRKE(c *drive.Cluster, host string) string {
	return c.On(host, `docker ps -a --format '{{.Names}}' |
  grep -Ex 'etcd.*|kube.*|nginx-proxy|service-sidekick' | sort |
  xargs -r docker inspect --format '{{.Name}} {{.Id}} restart={{.HostConfig.RestartPolicy.Name}} {{.State.Status}}'`)
}

// run gives a command that must succeed unnoticed, and leave just these hosts to Keelson.
func (s *rkeStory) run(t *testing.T, command string, adopted ...string) {
	t.Helper()
	s.during(t, func() { s.c.Start(append(strings.Fields(command), "--yes")...).Exits(0) })
	s.standsWith(t, adopted...)
}

func (s *rkeStory) standsWith(t *testing.T, adopted ...string) {
	t.Helper()
	c := s.c
	s.old.AwaitReady()
	for _, host := range s.old.Names() {
		runtime := c.Kubectl("get", "node", host, "-o", "jsonpath={.status.nodeInfo.containerRuntimeVersion}")
		if !slices.Contains(adopted, host) {
			contains(t, runtime, "docker://")
			equal(t, "RKE's containers on "+host, containersOfRKE(c, host), s.containers[host])
			equal(t, "what is left in containerd on "+host, c.On(host, "cat /etc/containerd/config.toml; "+
				"ctr -n k8s.io containers list -q; ctr -n k8s.io images list -q"), `disabled_plugins = ["cri"]`)
			continue
		}
		contains(t, runtime, "containerd://")
		runsOursAlone(t, c, host)
		equal(t, "the pods in Docker on "+host, c.On(host, "docker ps -aq --filter label=io.kubernetes.pod.uid"), "")
		if left := containersOfRKE(c, host); strings.Contains(left, "always") || strings.Contains(left, "running") {
			t.Errorf("RKE's containers on %s:\n%s", host, left)
		}
	}
	for _, host := range s.old.Names() {
		c.Eventually("the ingress on "+host, func() error {
			_, err := c.Machines["cp-1"].Run(c.Context(), "curl -fsSm 2 http://"+c.Machines[host].Address.String())
			return err
		})
		c.Eventually("an address for each pod on "+host+", and no more", func() error {
			_, err := c.Machines[host].Run(c.Context(), `
leases=$(ls /var/lib/cni/networks/k8s-pod-network | grep -c ^10)
links=$(ip -o link show master cni0 | wc -l); echo $leases addresses, $links pods; [ $leases = $links ]`)
			return err
		})
	}
	equal(t, "the container that is not RKE's", c.On("w-1", "docker inspect -f '{{.State.Status}}' bystander"),
		"running")
	members := "member list | cut -d , -f 1-4,6 | sort"
	if slices.Contains(adopted, "cp-1") {
		equal(t, "etcd's members", c.Etcdctl("cp-1", members), s.members)
	} else {
		equal(t, "etcd's members", c.On("cp-1", "docker exec etcd etcdctl "+members), s.members)
	}
}

func (s *rkeStory) refusesUnboundVolumes(host string, command ...string) {
	c := s.c
	c.Create(strings.Replace(unboundVolumes, "HOST", host, 1))
	c.Shows("Succeeded", "get", "pod", "database", "-o", "jsonpath={.status.phase}")
	c.Start(command...).Exits(3, "such as /data/db/table", "/tmp/cache/page", "share needs mount.nfs")
	c.Kubectl("delete", "pod/database", "persistentvolume/share")
	// With no volume that names it, the file in /tmp passes for the kubelet's own.
	c.On(host, "docker exec kubelet rm -r /data")
}

func TestLongAdoptRKE(t *testing.T) {
	s := newRKEStory(t)
	c, all := s.c, s.old.Names()
	file, keys := filepath.Join(t.TempDir(), "cluster.yml"), filepath.Join(t.TempDir(), "cluster.rkestate")
	c.Must(errors.Join(os.WriteFile(file, []byte(s.old.File), 0o600), os.WriteFile(keys, []byte(s.old.State), 0o600)))
	c.CommitText("describe the cluster", c.Start("import", "rke", file).Exits(0).Output())

	chapter(t, c, "a cluster that Rancher provisioned is refused", func(*testing.T) {
		c.Create("{apiVersion: v1, kind: Namespace, metadata: {name: cattle-system}}\n---" + strings.NewReplacer(
			"name: ingress", "name: cattle-node-agent, namespace: cattle-system", `"true"`, "none").Replace(ingress))
		c.Start("adopt", "--rkestate", keys, "--yes").Exits(3, "Rancher")
		c.Kubectl("-n", "cattle-system", "delete", "daemonset", "cattle-node-agent")
		c.Start("adopt", "--rkestate", keys).Exits(3, "--yes", "No real RKE cluster")
	})
	chapter(t, c, "volumes that need the kubelet's container are refused", func(*testing.T) {
		s.refusesUnboundVolumes("w-1", "adopt", "--rkestate", keys, "--yes")
	})
	chapter(t, c, "a mixed cluster outlasts a reboot", func(t *testing.T) {
		s.run(t, "adopt w-1 --rkestate "+keys, "w-1")
		c.Each((*lab.Host).PowerOff, "w-1")
		c.Each((*lab.Host).PowerOn, "w-1")
		s.standsWith(t, "w-1")
		s.works()
	})
	chapter(t, c, "volumes from the mixed period are refused too", func(*testing.T) {
		s.refusesUnboundVolumes("cp-1", "adopt", "--yes")
	})
	chapter(t, c, "an adoption", func(t *testing.T) {
		s.run(t, "adopt", all...)
		c.Settled()
	})
	chapter(t, c, "an undo", func(t *testing.T) {
		s.run(t, "adopt undo")
		refusedBy(t, c.Once(3), "foreign-host")
	})
	chapter(t, c, "an adoption to the end, with the hosts' keys", func(t *testing.T) {
		s.run(t, "adopt", all...)
		s.run(t, "adopt finish", all...)
		for _, host := range all {
			if left := containersOfRKE(c, host); strings.Count(left, "restart=") != 1 {
				t.Errorf("%s is to keep only the kubelet's container, and has:\n%s", host, left)
			}
			equal(t, "RKE's keys on "+host, c.On(host, "ls /etc/kubernetes/ssl"), "")
			contains(t, c.On(host, "docker diff kubelet"), "/tmp/cache/page")
		}
		equal(t, "RKE's copy of the keys", c.Kubectl("-n", "kube-system", "get", "secret", "full-cluster-state",
			"--ignore-not-found"), "")
		contains(t, c.Etcdctl("cp-1", "get /registry/secrets/default/word | tr -cd '[:print:]'"),
			"k8s:enc:secretbox:v1:")
		equal(t, "etcd's answer to a kubelet's certificate", c.On("cp-1", "cd /etc/kubernetes/pki; curl -sm 5 "+
			"--cacert etcd/ca.crt --cert kubelet-client.crt --key kubelet-client.key "+
			"https://127.0.0.1:2379/version || true"),
			"")
		c.On("cp-1", ": >/var/log/kube-audit/audit-log.json")
		c.Kubectl("get", "namespaces")
		contains(t, c.On("cp-1", "tr -d '\\0' </var/log/kube-audit/audit-log.json"), `"username":"kube-admin"`)
		c.Settled()
	})
}
