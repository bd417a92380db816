package machine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
)

const (
	loopback     = "127.0.0.1"
	checkTimeout = 5 * time.Second
)

// Check asks a component on the machine's loopback address whether it is healthy.
func (m *Machine) Check(ctx context.Context, health facts.Health, client *tls.Config) error {
	return m.CheckAt(ctx, loopback, health, client)
}

// CheckAt is Check for a component that may listen on another of the machine's addresses alone.
func (m *Machine) CheckAt(ctx context.Context, address string, health facts.Health, client *tls.Config) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	conn, err := m.Dial(ctx, address, health.Port)
	if err != nil {
		return err
	}
	defer conn.Close()
	if health.Path == "" {
		return nil
	}
	scheme := "http"
	if health.TLS {
		scheme = "https"
	}
	transport := &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig: client, DisableKeepAlives: true,
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://localhost"+health.Path, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s on port %d: %w", health.Path, health.Port, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	// The status is the answer; the body only adds to the message.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	return fmt.Errorf("%s on port %d answers %s%s",
		health.Path, health.Port, response.Status, failedChecks(string(body)))
}

// failedChecks picks the failures from a Kubernetes component's list of checks.
func failedChecks(body string) string {
	var failed []string
	for line := range strings.Lines(body) {
		if check, is := strings.CutPrefix(line, "[-]"); is && len(failed) < 4 {
			name, _, _ := strings.Cut(check, " ")
			failed = append(failed, name)
		}
	}
	if len(failed) == 0 {
		return ""
	}
	return " (" + strings.Join(failed, ", ") + ")"
}

// Serves checks that a leaf's port presents exactly this certificate.
func (m *Machine) Serves(ctx context.Context, leaf component.Leaf, certificate []byte) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	address := loopback
	if leaf.ServedOn.IsValid() {
		address = leaf.ServedOn.String()
	}
	conn, err := m.Dial(ctx, address, leaf.ServedAt)
	if err != nil {
		return err
	}
	defer conn.Close()
	block, _ := pem.Decode(certificate)
	same := false
	// Nothing is sent, and the comparison is stricter than a chain of trust would be.
	err = tls.Client(conn, &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			same = bytes.Equal(state.PeerCertificates[0].Raw, block.Bytes)
			if !same {
				return errors.New("it still presents another certificate than the one just issued")
			}
			return nil
		},
	}).HandshakeContext(ctx)
	if same {
		return nil
	}
	return fmt.Errorf("port %d: %w", leaf.ServedAt, err)
}

// Restarts is how often systemd has had to restart a unit.
func (m *Machine) Restarts(ctx context.Context, unit string) (int, error) {
	s := &script{}
	s.call("systemctl show --value -p NRestarts", unit)
	output, err := m.run(ctx, s, nil)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(output))
}

// Journal returns the end of a unit's journal, or why it cannot.
func (m *Machine) Journal(ctx context.Context, unit string) string {
	s := &script{}
	s.include("journal")
	s.call("journal", unit)
	output, err := m.run(ctx, s, nil)
	if err != nil {
		return "(it cannot be read: " + err.Error() + ")"
	}
	return strings.TrimSpace(output)
}

// RequireRunning fails, with the end of its journal, for the first unit that is not active.
func (h Host) RequireRunning(ctx context.Context, units []string) error {
	if len(units) == 0 {
		return nil
	}
	s := h.begin(claimed, "install")
	s.call("require_running", units...)
	return h.do(ctx, s)
}

// CheckHealth adds to the facts which of the running components fail their health checks. A check that
// gets no tunnel says nothing. Of their errors the least is kept, so that passes agree.
func (m *Machine) CheckHealth(ctx context.Context, client *tls.Config) {
	found := m.Facts()
	var group sync.WaitGroup
	for name, stamp := range found.Stamps {
		if stamp.Health.Port == 0 || !found.Units[component.Name(name).Unit()].Running {
			continue
		}
		group.Go(func() { m.NoteHealth(component.Name(name), m.Check(ctx, stamp.Health, client)) })
	}
	group.Wait()
}

// NoteHealth adds the outcome of a component's check to the facts.
func (m *Machine) NoteHealth(name component.Name, err error) {
	switch {
	case ssh.NoTunnel(err):
		m.edit(func(host *facts.Host) { host.Unchecked = min(cmp.Or(host.Unchecked, err.Error()), err.Error()) })
	case err != nil:
		m.edit(func(host *facts.Host) { host.Unhealthy[string(name)] = err.Error() })
	}
}
