package component_test

import (
	_ "embed"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

//go:embed testdata/cluster.yaml
var clusterFile string

var (
	start = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	keys  = expect.Must(pki.New("cluster-id", start))
)

// world is all that rendering takes in, seen from the host with every role. Edit it before its first use.
type world struct {
	*component.Layout
	machine component.Machine
	now     time.Time
}

// newWorld adds top-level keys to the cluster file.
func newWorld(more string) *world {
	cluster := expect.Must(spec.Parse("cluster.yaml", []byte(clusterFile+more)))
	layout := &component.Layout{
		Spec: cluster, ClusterID: keys.ClusterID, Keys: keys, Balancers: []string{"198.51.100.11"},
		Routes:  map[netip.Prefix]netip.Addr{},
		Files:   map[string][]byte{"audit.yaml": []byte("rules: []\n")},
		Secrets: map[string]string{"KEELSON_SECRET_A": "token\n"},
	}
	for i, host := range cluster.Hosts {
		layout.Routes[podRange(i)] = host.InternalAddress
		if host.Has(spec.RoleEtcd) {
			server := component.Server{Name: host.Name, Address: host.InternalAddress}
			layout.Etcd, layout.APIServers = append(layout.Etcd, server), append(layout.APIServers, server)
			layout.OnOwnMember = append(layout.OnOwnMember, host.Name)
		}
	}
	version := cluster.Kubernetes.Version
	return &world{layout, component.Machine{
		Entry: cluster.Hosts[0], Roles: cluster.Hosts[0].Roles, PodCIDR: podRange(0),
		EtcdVersion: cluster.Etcd.Version, ControlPlaneVersion: version, AgentVersion: version,
		System: facts.System{Arch: "amd64", Family: facts.Debian, Systemd: true},
	}, start}
}

func podRange(i int) netip.Prefix { return netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", i)) }

func (w *world) render(name component.Name) component.Component {
	return expect.Must(w.Render(name, w.machine))
}

func (w *world) all() (components []component.Component) {
	for _, name := range component.Names(w.Spec, w.machine.Roles) {
		components = append(components, w.render(name))
	}
	return components
}

func (w *world) file(name component.Name, suffix string) component.File {
	files := w.render(name).Files
	return files[slices.IndexFunc(files, func(file component.File) bool {
		return strings.HasSuffix(file.Path, suffix)
	})]
}

func (w *world) compare(name component.Name, host facts.Host) component.Drift {
	return component.Compare(w.render(name), host, w.Keys, w.now)
}

// fix compares everything and then settles it, as a pass does. It gives the drift that it found.
func (w *world) fix(host *facts.Host) (drifts []component.Drift) {
	for _, want := range w.all() {
		if drift := component.Compare(want, *host, w.Keys, w.now); drift.Any() {
			drifts = append(drifts, drift)
		}
	}
	for _, drift := range drifts {
		drift.Settle(host, w.Keys, w.now)
	}
	return drifts
}

func (w *world) installed() facts.Host {
	host := facts.NewHost()
	host.Addresses = []netip.Addr{w.machine.Entry.InternalAddress}
	w.fix(&host)
	return host
}

// summary names the components with work to do, in brackets where it needs no restart.
func summary(drifts []component.Drift) string {
	var names []string
	for _, drift := range drifts {
		if drift.Restart {
			names = append(names, string(drift.Name))
		} else {
			names = append(names, "("+string(drift.Name)+")")
		}
	}
	return strings.Join(names, " ")
}
