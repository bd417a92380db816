package component_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

func TestASecondPassFindsNothing(t *testing.T) {
	for _, w := range systems() {
		host := facts.NewHost()
		drifts := w.fix(&host)
		expect.Same(t, len(w.all()), len(drifts))
		for _, drift := range drifts {
			expect.Same(t, string(drift.Name)+": not installed", drift.Reason())
		}
		expect.Same(t, true, host.Is("cluster-id", "all-1"))
		w.machine.System.ContainerdConfig = host.System.ContainerdConfig
		w.machine.System.ContainerdMerged = host.System.ContainerdMerged
		expect.Same(t, "", summary(w.fix(&host)))
	}
}

// Settle only foresees the facts. Here they come from real certificates.
func TestIssuedLeavesAreNotRenewed(t *testing.T) {
	w := newWorld("")
	w.Spec.API.ExtraNames = []string{"*.example.com", "2001:db8::1", "198.51.100.11"}
	w.machine.Entry.Address = "My_Alias"
	host := w.installed()
	for _, c := range w.all() {
		for _, leaf := range c.Leaves {
			issued := expect.Must(keys.Issue(leaf.Leaf, start))
			host.Certificates[leaf.CertificatePath()] = expect.Must(facts.ParseCertificate(issued.Certificate))
			host.Files[leaf.KeyPath()] = component.Sum(issued.Key)
		}
	}
	expect.Same(t, "", summary(w.fix(&host)))
}

const (
	controlPlane = "kube-apiserver kube-controller-manager kube-scheduler"
	agents       = "kubelet kube-proxy"
)

func TestWhatRestartsOnWhichInput(t *testing.T) {
	for name, c := range map[string]struct {
		more string
		edit func(*world)
		want string
	}{
		"a flag":           {more: "components: {etcd: {extraArgs: {snapshot-count: 5}}}", want: "etcd"},
		"a flag as it was": {more: "components: {kube-apiserver: {extraArgs: {profiling: false}}}"},
		"a setting":        {more: "components: {kubelet: {config: {maxPods: 9}}}", want: "kubelet"},
		"a file": {
			more: "components: {kube-scheduler: {files: [{path: /etc/a, source: audit.yaml}]}}", want: "kube-scheduler",
		},
		"the pause image": {more: "images: {pause: example.com/pause:1}", want: "containerd"},
		"the login":       {more: "ssh: {user: other}\ndrain: {timeout: 1m}"},
		"the lifetime":    {more: "certificates: {lifetime: 24h}", want: "etcd " + controlPlane + " " + agents},
		"a label":         {edit: func(w *world) { w.machine.Entry.Labels = map[string]string{"a": "b"} }},
		"a taint": {
			edit: func(w *world) { w.machine.Entry.Taints = []spec.Taint{{Key: "a", Effect: spec.NoSchedule}} },
			want: "(kubelet)",
		},
		"the worker role": {edit: func(w *world) { w.machine.Roles = spec.Roles()[:3] }, want: "(marker) (kubelet)"},
		"an API name": {
			edit: func(w *world) { w.Spec.API.ExtraNames = []string{"more"} }, want: "kube-apiserver",
		},
		"the API port":     {edit: func(w *world) { w.Spec.API.Port = 443 }, want: "loadbalancer"},
		"another's member": {edit: func(w *world) { w.Etcd = w.Etcd[:1] }},
		"all members":      {edit: func(w *world) { w.OnOwnMember = nil }, want: "kube-apiserver"},
		"an API server": {
			edit: func(w *world) { w.APIServers[1].Name = "another" },
			want: "loadbalancer proxy",
		},
		"all other API servers": {
			edit: func(w *world) { w.APIServers = w.APIServers[:1] }, want: "loadbalancer proxy",
		},
		"a worker":       {edit: func(w *world) { delete(w.Routes, podRange(2)) }, want: "routes"},
		"etcd's version": {edit: func(w *world) { w.machine.EtcdVersion.Patch++ }, want: "etcd (snapshots)"},
		"the plane's":    {edit: func(w *world) { w.machine.ControlPlaneVersion.Patch++ }, want: controlPlane},
		"the agents'":    {edit: func(w *world) { w.machine.AgentVersion.Patch++ }, want: agents},
		"the schedule":   {edit: func(w *world) { w.Spec.Etcd.Snapshots.Schedule = "daily" }, want: "snapshots"},
		"a restore": {
			edit: func(w *world) { w.Restored = "one" }, want: "(marker) " + controlPlane + " " + agents,
		},
		"half a year": {edit: func(w *world) { w.now = start.AddDate(0, 6, 0) }},
		"nine months": {
			edit: func(w *world) { w.now = start.AddDate(0, 9, 0) }, want: "etcd " + controlPlane + " " + agents,
		},
		"rotation of leaves": {
			edit: func(w *world) { w.Keys = expect.Must(keys.Rotate("a", nil, start)) },
			want: "(marker) etcd " + controlPlane + " " + agents,
		},
		"the address": {
			edit: func(w *world) { w.machine.Entry.InternalAddress = netip.MustParseAddr("198.51.100.99") },
			want: "(marker) etcd kube-apiserver routes " + agents,
		},
		"the transport": {edit: func(w *world) { w.Transport.Send = 4789 }, want: "routes"},
	} {
		t.Run(name, func(t *testing.T) {
			host, w := newWorld("").installed(), newWorld(c.more)
			if c.edit != nil {
				c.edit(w)
			}
			expect.Same(t, c.want, summary(w.fix(&host)))
			expect.Same(t, "", summary(w.fix(&host)))
		})
	}
}

func TestAChangedOrDroppedFileRestartsItsComponent(t *testing.T) {
	const files = "components: {kubelet: {files: [{path: /etc/a, fromEnv: KEELSON_SECRET_A}]}}"
	host, w := newWorld(files).installed(), newWorld(files)
	w.Secrets["KEELSON_SECRET_A"] = "other"
	expect.Same(t, "kubelet: a changes", w.compare(component.Kubelet, host).Reason())
	expect.Same(t, "kubelet: its inputs changed", newWorld("").compare(component.Kubelet, host).Reason())
}

func TestARotationRestartsOnlyThoseThatUseTheKey(t *testing.T) {
	for purpose, want := range map[pki.Purpose][3]string{
		pki.KubernetesCA:   {controlPlane + " " + agents, controlPlane + " " + agents, controlPlane + " " + agents},
		pki.EtcdCA:         {"etcd kube-apiserver", "etcd kube-apiserver", "etcd kube-apiserver"},
		pki.FrontProxyCA:   {controlPlane, "kube-apiserver", controlPlane},
		pki.ServiceAccount: {"kube-apiserver", "kube-apiserver kube-controller-manager", "kube-apiserver"},
		// The old key goes on decrypting, so the last stage changes nothing.
		pki.Encryption: {"kube-apiserver", "kube-apiserver", ""},
	} {
		t.Run(string(purpose), func(t *testing.T) {
			host, stage := newWorld("").installed(), expect.Must(keys.Rotate("a", []pki.Purpose{purpose}, start))
			for _, want := range want {
				w := newWorld("")
				w.Keys, stage = stage, stage.Advance()
				expect.Same(t, want, summary(slices.DeleteFunc(w.fix(&host), func(drift component.Drift) bool {
					return !drift.Restart
				})))
			}
		})
	}
}

func TestDamageIsNamedAndIsNotAChange(t *testing.T) {
	const (
		config = "/etc/kubernetes/kubelet.yaml"
		leaf   = "/etc/kubernetes/pki/kubelet"
		binary = "/opt/keelson/bin/kubernetes/v1.34.3/kubelet"
	)
	for _, c := range []struct {
		damage          func(facts.Host)
		summary, reason string
	}{
		{func(h facts.Host) { h.Files[config] = "other" }, "kubelet", config + " was edited"},
		{func(h facts.Host) { delete(h.Files, config) }, "kubelet", config + " is missing"},
		{func(h facts.Host) { delete(h.Binaries, binary) }, "kubelet", "the program kubelet is missing or damaged"},
		{func(h facts.Host) { delete(h.Certificates, leaf+".crt") }, "kubelet", "kubelet.crt is missing or damaged"},
		{func(h facts.Host) { h.Files[leaf+".key"] = "other" }, "kubelet", "kubelet.crt does not match its key"},
		{func(h facts.Host) { h.Units["kubelet.service"] = facts.Unit{Enabled: true} }, "kubelet", "not running"},
		{
			func(h facts.Host) { h.Units["kubelet.service"] = facts.Unit{Running: true} }, "(kubelet)",
			"not enabled at boot",
		},
		{
			func(h facts.Host) { delete(h.Copies, "/opt/cni/bin/bridge") }, "(containerd)",
			"/opt/cni/bin/bridge is missing",
		},
		{func(h facts.Host) { delete(h.Files, component.MarkerPath) }, "(marker)", "marker.json changes"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			w := newWorld("")
			host := w.installed()
			c.damage(host)
			drifts := w.fix(&host)
			expect.Same(t, c.summary, summary(drifts))
			for _, drift := range drifts {
				expect.Same(t, []string{c.reason}, drift.Reasons)
				expect.Same(t, false, drift.Changed)
			}
			expect.Same(t, "", summary(w.fix(&host)))
		})
	}
}

func TestAPassKilledBeforeTheRestartIsFinished(t *testing.T) {
	w := newWorld("")
	host := w.installed()
	host.Stamps["etcd"] = facts.Stamp{Paths: host.Stamps["etcd"].Paths}
	drift := w.compare(component.Etcd, host)
	expect.Same(t, "etcd: its last change was not finished", drift.Reason())
	expect.Same(t, true, drift.Restart)
}

func TestExpiredLeavesAreRenewedWithoutTouchingFiles(t *testing.T) {
	w := newWorld("")
	host := w.installed()
	w.now = start.Add(8760 * time.Hour)
	drift := w.compare(component.Etcd, host)
	expect.Same(t, "etcd: server.crt has expired", drift.Reason())
	expect.Same(t, []int{1, 0}, []int{len(drift.Renew), len(drift.Stale)})
}

func TestTheLiveRoutesAreCompared(t *testing.T) {
	w := newWorld("")
	own, other := []netip.Prefix{w.machine.PodCIDR}, []netip.Prefix{podRange(1)}
	for name, c := range map[string]struct {
		live facts.PodRoutes
		want string
	}{
		"whole":     {facts.PodRoutes{Missing: own}, ""},
		"dropped":   {facts.PodRoutes{Missing: slices.Concat(own, other)}, "routes"},
		"stray":     {facts.PodRoutes{Missing: own, Stray: []netip.Prefix{podRange(9)}}, "routes"},
		"to itself": {facts.PodRoutes{}, "routes"},
	} {
		t.Run(name, func(t *testing.T) {
			host := w.installed()
			host.Routes = &c.live
			expect.Same(t, c.want, summary(w.fix(&host)))
		})
	}
}

func TestAForgottenComponentAloneIsInstalledAgain(t *testing.T) {
	w := newWorld("")
	w.Spec.API.VirtualIP = netip.MustParseAddr("198.51.100.200")
	for _, name := range component.All() {
		host := w.installed()
		host.EtcdData, host.Images["a"] = true, true
		component.Forget(&host, name)
		expect.Same(t, name != component.Etcd, host.EtcdData)
		expect.Same(t, name != component.Containerd, host.Images["a"])
		expect.Same(t, name != component.Identity, host.Marker != nil)
		drifts := w.fix(&host)
		expect.Same(t, 1, len(drifts))
		expect.Same(t, string(name)+": not installed", drifts[0].Reason())
	}
}

func TestAForgottenComponentIsInstalledWhole(t *testing.T) {
	w := newWorld("")
	for _, name := range []component.Name{component.Etcd, component.APIServer, component.Kubelet} {
		host := w.installed()
		component.Forget(&host, name)
		drift := w.compare(name, host)
		expect.Same(t, drift.Binaries, drift.Missing)
		expect.Same(t, len(drift.Leaves), len(drift.Renew))
		expect.Same(t, len(drift.Files), len(drift.Stale))
	}
}
