package observe

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// oldServer is an etcd or control-plane host of a cluster that is being adopted. It may have no marker: now, or once a
// step has given it back.
type oldServer struct {
	*machine.Machine
	entry spec.Host
}

// observeOldServers notes where they are, and checks the API servers that no stamp tells of.
func (f *Fleet) observeOldServers(ctx context.Context, current *state.State) {
	var servers []oldServer
	var group sync.WaitGroup
	for _, record := range current.Hosts {
		entry := record.Entry
		m := f.MachineAt(entry)
		serves := record.Roles[spec.RoleEtcd] != "" || record.Roles[spec.RoleControlPlane] != ""
		if record.Takeover.Stage == "" || !serves || m == nil ||
			!slices.Contains(m.Facts().Addresses, entry.InternalAddress) {
			continue
		}
		servers = append(servers, oldServer{m, entry})
		if record.Inherited() && entry.Has(spec.RoleEtcd) {
			f.Etcd.Expect(entry.InternalAddress)
		}
		if record.Inherited() && entry.Has(spec.RoleControlPlane) {
			group.Go(func() { m.NoteHealth(component.APIServer, f.CheckOldServer(ctx, entry)) })
		}
	}
	group.Wait()
	slices.SortFunc(servers, func(a, b oldServer) int { return strings.Compare(a.entry.Name, b.entry.Name) })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.oldServers = servers
}

// CheckOldServer asks a host's API server whether it is ready, whoever has installed it.
func (f *Fleet) CheckOldServer(ctx context.Context, entry spec.Host) error {
	ready := facts.Health{Port: spec.APIServerPort, Path: "/readyz", TLS: true}
	return f.MachineAt(entry).CheckAt(ctx, entry.InternalAddress.String(), ready, f.toAPIServers())
}

// oldServersWith lists those that have a role.
func (f *Fleet) oldServersWith(role spec.Role) []oldServer {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.oldServers), func(s oldServer) bool { return !s.entry.Has(role) })
}

// memberMachine finds the machine on which etcd has a member at this address.
func (f *Fleet) memberMachine(address netip.Addr) *machine.Machine {
	if own := f.MachineWith(address); own != nil {
		return own
	}
	for _, server := range f.oldServersWith(spec.RoleEtcd) {
		if server.entry.InternalAddress == address {
			return server.Machine
		}
	}
	return nil
}

// isHost reports whether a machine has the host's marker, or is the inherited host that has none.
func isHost(have facts.Host, current *state.State, name string) bool {
	return have.Is(current.Cluster.ID, name) || have.Inherits(current.Cluster.ID, current.Hosts[name])
}
