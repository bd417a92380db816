// Package machine observes and changes one host through shell scripts. It
// decides nothing, and knows neither etcd's API nor Kubernetes'.
package machine

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

//go:embed scripts
var scripts embed.FS

// Machine is what stands at one SSH endpoint. It keeps its facts up to date as it is changed.
type Machine struct {
	link *ssh.Host

	mu    sync.Mutex
	facts facts.Host
}

// New returns a machine that is yet to be probed. The facts of an earlier pass, if any, make that cheaper.
func New(link *ssh.Host, earlier facts.Host) *Machine { return &Machine{link: link, facts: earlier} }

// Facts must not be modified.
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

// script is shell text. Whatever varies enters it through call or set, and so is quoted.
type script struct {
	text strings.Builder
	// grace is how long the script may run on once its connection is gone.
	grace time.Duration
}

func (s *script) set(name, value string) { fmt.Fprintf(&s.text, "%s=%s\n", name, quote.Shell(value)) }

func (s *script) call(command string, args ...string) {
	s.text.WriteString(command)
	for _, arg := range args {
		s.text.WriteString(" " + quote.Shell(arg))
	}
	s.text.WriteByte('\n')
}

func (s *script) include(names ...string) {
	for _, name := range names {
		text, err := scripts.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err) // The names are constants, and the files are compiled in.
		}
		s.text.Write(text)
	}
}

// begin starts a script that changes the host, with these libraries. check is the test of the marker.
func (h Host) begin(check string, libraries ...string) *script {
	s := &script{}
	s.set("claim", h.claim)
	s.set("etcd_dir", h.dataDirs.Etcd)
	s.set("kubelet_dir", h.dataDirs.Kubelet)
	s.set("ctr", component.ContainerdProgram(h.Facts(), "ctr"))
	s.set("bridge", component.Bridge)
	s.set("route_protocol", strconv.Itoa(component.RouteProtocol))
	s.setEpoch(h.epoch)
	s.include("common", "connected", "journal", "sysctls")
	s.include(libraries...)
	s.call(check)
	return s
}

// The tests of the marker.
const (
	claimed        = "require_claim"
	claimedOrBlank = "require_claim_or_blank"
)

// run returns the script's output. A script that fails has said why on its standard error.
func (m *Machine) run(ctx context.Context, s *script, input io.Reader) (string, error) {
	var output bytes.Buffer
	err := m.link.Run(ctx, ssh.Command{Script: s.text.String(), Stdin: input, Stdout: &output, Grace: s.grace})
	return output.String(), m.explain(err)
}

// explain gives a script's own words for its failure.
func (m *Machine) explain(err error) error {
	if exit := (*ssh.ExitError)(nil); errors.As(err, &exit) && exit.Stderr != "" {
		err = scriptError{exit}
		if marker := m.Facts().Marker; marker != nil {
			if refusal := overtaken(marker.Name, exit.Stderr); refusal != nil {
				err = refusal
			}
		}
	}
	return err
}

func (m *Machine) do(ctx context.Context, s *script) error {
	_, err := m.run(ctx, s, nil)
	return err
}

type scriptError struct{ exit *ssh.ExitError }

func (e scriptError) Error() string { return e.exit.Stderr }
func (e scriptError) Unwrap() error { return e.exit }

// NoteNewLogin records that the accepted login has failed with this problem, and another has taken its place.
func (m *Machine) NoteNewLogin(problem string) {
	m.edit(func(host *facts.Host) { host.AcceptedLoginProblem = problem })
}
