// Package machine observes and changes one host through shell scripts. It
// decides nothing, and knows neither etcd's API nor Kubernetes'.
package machine

import (
	"context"
	"net"
	"strconv"
	"sync"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Machine is what stands at one SSH endpoint. It keeps its facts up to date as it is changed.
type Machine struct {
	link *ssh.Host

	mu    sync.Mutex
	facts facts.Host
}

// New returns a machine that is yet to be probed. The facts of an earlier pass, if any, make that cheaper.
func New(link *ssh.Host, earlier facts.Host) *Machine { return &Machine{link: link, facts: earlier} }

// Facts are shared, and must not be modified.
func (m *Machine) Facts() facts.Host {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.facts
}

// edit changes a copy, since the facts are shared with observations.
func (m *Machine) edit(change func(*facts.Host)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.facts = m.facts.Clone()
	change(&m.facts)
}

// Dial opens a connection from the machine.
func (m *Machine) Dial(ctx context.Context, host string, port int) (net.Conn, error) {
	return m.link.Dial(ctx, net.JoinHostPort(host, strconv.Itoa(port)))
}

// Disconnect makes the next use connect afresh.
func (m *Machine) Disconnect() { m.link.Disconnect() }

// Host is a machine in its part as one host of one cluster.
type Host struct {
	*Machine
	clusterID, name string
	claim           string
	dataDirs        spec.DataDirs
	// epoch is zero for work that needs no state, such as staging.
	epoch state.Epoch
}

// As binds the machine to a host. Every change first checks the marker against it.
func (m *Machine) As(clusterID, name string, dataDirs spec.DataDirs) Host {
	return Host{Machine: m, clusterID: clusterID, name: name, claim: facts.Claim(clusterID, name), dataDirs: dataDirs}
}

// NoteNewLogin records that the accepted login has failed with this problem, and another has taken its place.
func (m *Machine) NoteNewLogin(problem string) {
	m.edit(func(host *facts.Host) { host.AcceptedLoginProblem = problem })
}
