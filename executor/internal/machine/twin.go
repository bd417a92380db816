package machine

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"keelson.dev/keelson/internal/facts"
)

const twinTimeout = 3 * time.Second

// FindTwin is for a machine that lacks the address in its marker. It has moved, or it is a clone.
// It is a clone if a server at that address still has this host's certificate. clients is by port.
func (m *Machine) FindTwin(ctx context.Context, clients map[int]*tls.Config) {
	have := m.Facts()
	if have.Marker == nil || slices.Contains(have.Addresses, have.Marker.Address) {
		return
	}
	for port, client := range clients {
		if m.servesAs(ctx, have.Marker, port, client) {
			m.edit(func(host *facts.Host) { host.Twin = true })
			return
		}
	}
}

func (m *Machine) servesAs(ctx context.Context, marker *facts.Marker, port int, client *tls.Config) bool {
	ctx, cancel := context.WithTimeout(ctx, twinTimeout)
	defer cancel()
	conn, err := m.Dial(ctx, marker.Address.String(), port)
	if err != nil {
		return false
	}
	defer conn.Close()
	named := client.Clone()
	named.ServerName = marker.Name
	return tls.Client(conn, named).HandshakeContext(ctx) == nil
}
