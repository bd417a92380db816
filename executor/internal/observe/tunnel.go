package observe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

const (
	loopback = "127.0.0.1"
	// tunnelTimeout is how long one machine may take to open a tunnel before the next is asked.
	tunnelTimeout = 3 * time.Second
	// relays is how many other machines are asked to reach one that SSH cannot.
	relays = 3
)

var errNoWitness = errors.New("no host of the cluster can be reached over SSH to open a tunnel")

func dialFrom(ctx context.Context, from *machine.Machine, host string, port int) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, tunnelTimeout)
	defer cancel()
	return from.Dial(ctx, host, port)
}

// MachineWith finds the cluster's machine with an address.
func (f *Fleet) MachineWith(address netip.Addr) *machine.Machine {
	for _, m := range f.Members(component.Identity) {
		if slices.Contains(m.Facts().Addresses, address) {
			return m
		}
	}
	return nil
}

// witnesses lists the machines that are asked to reach an etcd member which SSH cannot. Those that talk to etcd
// anyway come first: a firewall may keep the others from it.
func (f *Fleet) witnesses() (found []*machine.Machine) {
	candidates := slices.Concat(f.Members(component.Etcd), f.Members(component.APIServer))
	for _, server := range slices.Concat(f.oldServersWith(spec.RoleEtcd), f.oldServersWith(spec.RoleControlPlane)) {
		candidates = append(candidates, server.Machine)
	}
	if !slices.ContainsFunc(candidates, opensTunnels) {
		candidates = f.Members(component.Identity)
	}
	for _, m := range candidates {
		if len(found) < relays && opensTunnels(m) && !slices.Contains(found, m) {
			found = append(found, m)
		}
	}
	return found
}

func opensTunnels(m *machine.Machine) bool { return m.Facts().Unchecked == "" }

// dialEtcd goes through the member's own host or, when only its SSH is gone, through a peer.
func (f *Fleet) dialEtcd(ctx context.Context, member netip.Addr) (net.Conn, error) {
	through := f.witnesses()
	if own := f.memberMachine(member); own != nil {
		if own.Facts().Rewound {
			return nil, errors.New("its disk was put back to an earlier time")
		}
		through = slices.Insert(through, 0, own)
	}
	err := errNoWitness
	for _, m := range through {
		var conn net.Conn
		if conn, err = dialFrom(ctx, m, member.String(), facts.EtcdClientPort); !ssh.NoTunnel(err) {
			return conn, err
		}
	}
	return nil, err
}

// dialAPI prefers a healthy API server on a host that stays, so that the one in use is the last to leave.
func (f *Fleet) dialAPI(ctx context.Context) (net.Conn, error) {
	type way struct {
		through *machine.Machine
		address string
		port    int
	}
	var healthy, others []way
	add := func(m *machine.Machine, address string) {
		if m.Facts().Unhealthy[string(component.APIServer)] == "" {
			healthy = append(healthy, way{m, address, spec.APIServerPort})
		} else {
			others = append(others, way{m, address, spec.APIServerPort})
		}
	}
	for _, m := range f.Members(component.APIServer) {
		add(m, loopback)
	}
	for _, server := range f.oldServersWith(spec.RoleControlPlane) {
		add(server.Machine, server.entry.InternalAddress.String())
	}
	proxies := f.Members(component.Proxy)
	for _, m := range proxies[:min(len(proxies), relays)] {
		healthy = append(healthy, way{m, loopback, spec.LocalProxyPort})
	}
	err := errors.New("no API server is running on a host that can be reached")
	for _, way := range append(healthy, others...) {
		var conn net.Conn
		if conn, err = dialFrom(ctx, way.through, way.address, way.port); err == nil {
			return conn, nil
		}
	}
	return nil, err
}
