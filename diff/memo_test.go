package diff_test

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// memo remembers, for one goroutine's histories, the two pure things that would
// take most of their time: reading a commit, and rendering a component. It knows
// what histories vary, so whoever makes them vary more must tell it; an audit notices if not.
type memo struct {
	commits    recent[string, *bundle.Bundle]
	components recent[renderKey, *component.Component]
	// first lends its built-in add-ons to the other commits with as many untainted Nodes: none, one or more.
	first [3]*bundle.Bundle
	// layouts holds those of the present history.
	layouts map[*component.Layout]layoutKey
	// audit has everything worked out afresh too, and panics at a difference.
	audit bool
}

func newMemo() *memo {
	return &memo{layouts: map[*component.Layout]layoutKey{}}
}

// recent is a map that forgets what has not been used for long, so that memory stays flat.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) get(key K, compute func() V) V {
	const generation = 5_000
	value, known := r.young[key]
	if known {
		return value
	}
	value, known = r.old[key]
	if !known {
		value = compute()
	}
	if r.young == nil || len(r.young) >= generation {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
	return value
}

// history is the same as newHistory's, but quick and silent.
func (m *memo) history(seed uint64) *history { return m.serve(blankHistory(seed)).begin() }

func (m *memo) serve(h *history) *history {
	clear(m.layouts)
	h.load, h.render = m.load, m.render
	return h
}

func (m *memo) load(f file) (*bundle.Bundle, error) {
	loaded := m.commits.get(f.String(), func() *bundle.Bundle { return m.read(f) })
	if m.audit {
		if fresh, _ := f.load(); !reflect.DeepEqual(fresh, loaded) {
			panic("the memo is wrong about the commit\n" + f.String())
		}
	}
	if loaded == nil {
		return nil, errInvalid
	}
	return loaded, nil
}

var errInvalid = errors.New("the file is invalid")

// read gives nil for a file that is invalid.
func (m *memo) read(f file) *bundle.Bundle {
	if f.keys["addons"] != "" || f.keys["api"] != "" {
		loaded, _ := f.load()
		return loaded
	}
	cluster, err := spec.ParseGiven("cluster.yaml", f.text())
	if err != nil {
		return nil
	}
	nodes := 0
	for _, host := range cluster.Hosts {
		if spec.IsNode(host.Roles) && len(host.Taints) == 0 {
			nodes = min(nodes+1, 2)
		}
	}
	if m.first[nodes] == nil {
		m.first[nodes], _ = f.load()
		return m.first[nodes]
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(cluster) // The audit would notice.
	loaded := *m.first[nodes]
	loaded.Given, loaded.Spec = cluster, cluster.WithDefaults()
	loaded.Digest = hex.EncodeToString(hash.Sum(nil)[:16])
	loaded.Commit = loaded.Digest
	return &loaded
}

// renderKey is what a component is made from. What it does not read is left empty.
type renderKey struct {
	name component.Name
	// cluster is what it reads of the layout.
	cluster, host, text string
	address             netip.Addr
	podCIDR             netip.Prefix
	version             spec.Version
	roles               [4]spec.Role
}

// layoutKey holds, by component, what it reads of a layout.
type layoutKey map[component.Name]string

func (m *memo) render(
	layout *component.Layout, name component.Name, machine component.Machine,
) (component.Component, error) {
	key := renderKey{name: name, cluster: m.readOf(layout, name)}
	entry := &machine.Entry
	switch name {
	case component.Identity:
		key.host = entry.Name
		key.address = entry.InternalAddress
		key.podCIDR = machine.PodCIDR
		key.text = machine.Image + " " + string(layout.PluginOf(machine))
		copy(key.roles[:], machine.Roles)
	case component.Containerd:
		key.text, key.version = machine.System.ContainerdConfig, layout.Spec.Kubernetes.Version
	case component.Etcd:
		key.host = entry.Name
		key.address = entry.InternalAddress
		key.version = machine.EtcdVersion
	case component.APIServer:
		key.host = entry.Name
		key.address = entry.InternalAddress
		key.version = machine.ControlPlaneVersion
		key.text = entry.Address + " " + machine.System.VirtualIP.String()
	case component.VirtualIP:
		key.address = entry.InternalAddress
		key.text = fmt.Sprint(machine.Peers)
	case component.Snapshots:
		key.host, key.version = entry.Name, machine.EtcdVersion
	case component.ControllerManager, component.Scheduler:
		key.version = machine.ControlPlaneVersion
	case component.Routes:
		key.podCIDR, key.address = machine.PodCIDR, entry.InternalAddress
	case component.Kubelet:
		copy(key.roles[:], machine.Roles)
		if len(entry.Taints) > 0 {
			key.text = fmt.Sprint(entry.Taints)
		}
		fallthrough
	case component.KubeProxy:
		key.host = entry.Name
		key.address = entry.InternalAddress
		key.version = machine.AgentVersion
	}
	afresh := func() *component.Component {
		rendered, err := layout.Render(name, machine)
		if err != nil {
			panic(err)
		}
		return &rendered
	}
	rendered := m.components.get(key, afresh)
	if m.audit && !reflect.DeepEqual(rendered, afresh()) {
		panic(fmt.Sprintf("the memo is wrong about %s on %s", name, entry.Name))
	}
	return *rendered, nil
}

func (m *memo) readOf(layout *component.Layout, name component.Name) string {
	switch name {
	case component.System:
		return ""
	case component.Containerd:
		return strconv.Itoa(len(layout.Spec.Registries))
	}
	keys := m.layouts[layout]
	if keys == nil {
		keys = layoutKey{}
		m.layouts[layout] = keys
	}
	key, known := keys[name]
	if !known {
		key = describeLayout(layout, name)
		keys[name] = key
	}
	return key
}

func describeLayout(layout *component.Layout, name component.Name) string {
	text := append(make([]byte, 0, 256), layout.Spec.Network.Plugin...)
	text = strconv.AppendBool(strconv.AppendBool(text, layout.PluginMove), layout.Chained)
	switch name {
	case component.Routes:
		text = fmt.Append(text, layout.ClusterID, layout.Transport)
		for _, prefix := range slices.SortedFunc(maps.Keys(layout.Routes), netip.Prefix.Compare) {
			text = append(layout.Routes[prefix].AppendTo(append(prefix.AppendTo(text), ' ')), ' ')
		}
		return string(text)
	case component.VirtualIP:
		return fmt.Sprint(layout.Spec.API)
	case component.LoadBalancer:
		// Its default depends on the hosts' roles.
		text = append(text, strconv.Itoa(layout.Spec.API.Port)+" "...)
		fallthrough
	case component.Proxy:
		for _, server := range layout.APIServers {
			text = append(server.Address.AppendTo(append(text, server.Name+" "...)), ' ')
		}
		return string(text)
	case component.APIServer:
		for _, server := range layout.Etcd {
			text = append(server.Address.AppendTo(append(text, server.Name+" "...)), ' ')
		}
		text = append(text, strings.Join(layout.OnOwnMember, " ")+"/"...)
		text = layout.Spec.API.VirtualIP.AppendTo(strconv.AppendBool(text, layout.OldAllocator))
		text = append(text, "/"+strings.Join(layout.Balancers, " ")+"/"+layout.Spec.API.Endpoint+"/"...)
		fallthrough
	case component.Identity, component.Etcd, component.Snapshots:
		text = append(text, layout.ClusterID+" "+layout.Keys.ClusterID+" "+strconv.Itoa(layout.Keys.Generation)+" "...)
	}
	if name != component.Etcd {
		text = append(text, layout.Restored+" "...)
	}
	return string(text) + strings.Join(layout.Spec.Components[spec.ComponentName(name)].ExtraArgs["some-flag"], " ")
}

func TestTheMemoChangesNoHistory(t *testing.T) {
	known := newMemo()
	for seed := uint64(1); seed <= 20; seed++ {
		live := (*history).live
		if seed%5 == 0 {
			live = (*history).liveWithCeph
		}
		plain, quick := newHistory(seed), known.serve(blankHistory(seed)).told().begin()
		if err := errors.Join(live(plain), live(quick)); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if difference := cmp.Diff(plain.lines, quick.lines); difference != "" {
			t.Fatalf("seed %d (-afresh +remembered):\n%s", seed, difference)
		}
	}
}
