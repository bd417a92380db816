package preflight

import (
	"fmt"
	"net/netip"
	"slices"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// maxClients is how many hosts try each port, which keeps the number of paths linear in that of hosts.
const maxClients = 3

// Path is a TCP connection that one host must be able to open to another.
type Path struct {
	From, To string
	Address  netip.Addr
	Port     int
	// Listening is set when the port is known to be open, so that a refusal can only be a firewall's.
	Listening bool
	Outcome   Outcome
	// outbound is set when the path is tried for the sake of From.
	outbound bool
}

// Outcome is what became of an attempt to connect.
type Outcome int

// The outcomes.
const (
	// Unknown is that of a path whose near end could not be asked.
	Unknown Outcome = iota
	// Through means that the far end answered, if only to say that nothing listens.
	Through
	// Dropped means that no answer came, and Rejected that a firewall or a router gave one.
	Dropped
	Rejected
	// NoTunnel means that the near end's sshd would not try.
	NoTunnel
)

// Blocked reports whether something stands in the way.
func (p Path) Blocked() bool { return p.Outcome == Dropped || p.Outcome == Rejected }

func (p Path) subject() string {
	if p.outbound {
		return p.From
	}
	return p.To
}

// Finding describes a path that is blocked.
func (p Path) Finding() Finding {
	purpose := map[int]string{
		facts.EtcdPeerPort:    "etcd's members reach each other",
		facts.EtcdClientPort:  "the API servers reach etcd",
		spec.APIServerPort:    "Nodes reach the API server",
		component.KubeletPort: "the API servers reach the kubelet for logs and exec",
	}[p.Port]
	fate := "dropped"
	if p.Outcome == Rejected {
		fate = "rejected"
	}
	return Finding{
		Reachability, Failed,
		fmt.Sprintf("TCP port %d is blocked: connections from %s to %s are %s, and that is how %s",
			p.Port, p.From, p.Address, fate, purpose),
		fmt.Sprintf("open the port on %s and on the way to it, since Keelson changes no firewall", p.To),
	}
}

// usable reports whether the machine is the cluster's to connect from and to.
func (s *Site) usable(h host) bool {
	return h.have.Access == facts.Reachable && s.traces(h).Err() == nil && len(h.address()) == 0
}

// clients picks the first hosts of a kind, with one to spare for when a host is itself among them.
func (s *Site) clients(ofKind func(spec.Host) bool) (picked []host) {
	for _, entry := range s.cluster.Hosts {
		if len(picked) > maxClients {
			break
		}
		if !ofKind(entry) || entry.Hold {
			continue
		}
		if h := s.host(entry); s.usable(h) {
			picked = append(picked, h)
		}
	}
	return picked
}

func without(clients []host, h host) []host {
	others := slices.DeleteFunc(slices.Clone(clients), func(other host) bool { return other.Name == h.Name })
	return others[:min(len(others), maxClients)]
}

// Paths lists the connections to try for a host: to each of its ports, to the API servers, and to itself.
func (s *Site) Paths(entry spec.Host) []Path {
	h := s.host(entry)
	if !s.usable(h) {
		return nil
	}
	// This one shows whether sshd opens the tunnels that health checks go through.
	paths := []Path{{From: h.Name, To: h.Name, Address: loopback(), Port: spec.LocalProxyPort}}
	if !spec.IsNode(h.Roles) {
		paths[0].Port = s.cluster.API.Port
	}
	add := func(from, to host, port int) {
		_, listening := to.listener(to.InternalAddress, port)
		paths = append(paths, Path{
			From:      from.Name,
			To:        to.Name,
			Address:   to.InternalAddress,
			Port:      port,
			Listening: listening,
			outbound:  from.Name == h.Name,
		})
	}
	for _, port := range []struct {
		number  int
		served  bool
		clients []host
	}{
		{facts.EtcdPeerPort, h.Has(spec.RoleEtcd), s.etcd},
		{facts.EtcdClientPort, h.Has(spec.RoleEtcd), s.servers},
		{spec.APIServerPort, h.Has(spec.RoleControlPlane), s.others},
		{component.KubeletPort, spec.IsNode(h.Roles), s.servers},
	} {
		for _, client := range without(port.clients, h) {
			if port.served {
				add(client, h, port.number)
			}
		}
	}
	// A control-plane host has an API server of its own.
	if !h.Has(spec.RoleControlPlane) {
		for _, server := range without(s.servers, h) {
			add(h, server, spec.APIServerPort)
		}
	}
	return paths
}

type endpoint struct {
	host string
	port int
}

// closedPorts are those that some path was blocked to, and none got through to.
func closedPorts(paths []Path) map[endpoint]bool {
	closed := map[endpoint]bool{}
	for _, path := range paths {
		at := endpoint{path.To, path.Port}
		if _, known := closed[at]; path.Outcome == Through || path.Blocked() && !known {
			closed[at] = path.Blocked()
		}
	}
	return closed
}

// Reach judges a host's paths once they have been tried. A port that is open to some hosts is only a warning.
func (s *Site) Reach(entry spec.Host, paths []Path) (found Findings) {
	said := map[int]bool{}
	for _, path := range paths {
		switch {
		case path.From == path.To && path.Outcome == NoTunnel:
			found.add(Login, Failed, "allow it with AllowTcpForwarding and PermitOpen in sshd_config, "+
				"and in the key's authorized_keys options",
				"its sshd opens no tunnel, and Keelson reaches the host's services through one")
		case path.From != path.To && path.Blocked() && !said[path.Port]:
			said[path.Port] = true
			finding := path.Finding()
			finding.Result = failedIf(!slices.ContainsFunc(paths, func(other Path) bool {
				return other.Port == path.Port && other.From != other.To && other.Outcome == Through
			}))
			found = append(found, finding)
		}
	}
	return found.unless(s.host(entry).isNew() && Hooked(s.cluster, spec.Roles()), "a hook")
}
