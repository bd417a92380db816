package pki_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
)

// handshake runs mutual TLS in memory, with both clocks at the given time.
func handshake(t *testing.T, server, client *tls.Config, name string, at time.Time) error {
	t.Helper()
	server, client = server.Clone(), client.Clone()
	server.Time = func() time.Time { return at }
	server.ClientCAs, server.ClientAuth = server.RootCAs, tls.RequireAndVerifyClientCert
	client.Time, client.ServerName = server.Time, name
	// Left to itself, the client would withhold a certificate from a CA that the server does not list.
	client.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &client.Certificates[0], nil
	}
	serverEnd, clientEnd := bufferedPipe()
	result := make(chan error)
	go func() {
		defer serverEnd.Close()
		result <- tls.Server(serverEnd, server).HandshakeContext(t.Context())
	}()
	defer clientEnd.Close()
	return errors.Join(tls.Client(clientEnd, client).HandshakeContext(t.Context()), <-result)
}

// bufferedPipe lets one side send an alert while the other is still writing, on which a bare pipe would hang.
func bufferedPipe() (net.Conn, net.Conn) {
	left, leftInner := net.Pipe()
	right, rightInner := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go relay(leftInner, rightInner)
	go relay(rightInner, leftInner)
	return left, right
}

func TestWhoIsAccepted(t *testing.T) {
	keys := newKeys()
	server, client := expect.Must(keys.ClientTLS(serverLeaf(), now)), expect.Must(keys.ClientTLS(clientLeaf(), now))
	for _, name := range serverLeaf().Names {
		expect.Same(t, nil, handshake(t, server, client, name, now))
	}
	expect.Same(t, nil, handshake(t, server, client, "api", now.Add(-59*time.Minute)))

	trusting := func(keys *pki.Keys, authority pki.Purpose) *tls.Config {
		leaf := clientLeaf()
		leaf.Authority = authority
		config := expect.Must(keys.ClientTLS(leaf, now))
		config.RootCAs = client.RootCAs
		return config
	}
	for name, err := range map[string]error{
		"another name":               handshake(t, server, client, "other", now),
		"an expired leaf":            handshake(t, server, client, "api", now.Add(91*time.Hour)),
		"a serving leaf as a client": handshake(t, server, server, "api", now),
		"a client of etcd's CA":      handshake(t, server, trusting(keys, pki.EtcdCA), "api", now),
		"another cluster's client":   handshake(t, server, trusting(newKeys(), pki.KubernetesCA), "api", now),
	} {
		var refused *tls.CertificateVerificationError
		if !errors.As(err, &refused) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// Hosts take up a stage one by one, so each stage must work with the next, in both directions.
func TestNeighbouringStagesOfARotationTrustEachOther(t *testing.T) {
	before := newKeys()
	introducing := expect.Must(before.Rotate("request", pki.Authorities(), now))
	stages := []*pki.Keys{before, introducing, introducing.Advance(), introducing.Advance().Advance()}
	for _, authority := range pki.Authorities() {
		server, client := serverLeaf(), clientLeaf()
		server.Authority, client.Authority = authority, authority
		for i, serverKeys := range stages {
			for j, clientKeys := range stages {
				err := handshake(t, expect.Must(serverKeys.ClientTLS(server, now)),
					expect.Must(clientKeys.ClientTLS(client, now)), "api", now)
				if neighbours := max(i-j, j-i) <= 1; neighbours != (err == nil) {
					t.Errorf("%s, server at stage %d and client at %d: %v", authority, i, j, err)
				}
			}
		}
	}
}

func TestTheStagesOfARotation(t *testing.T) {
	for _, purpose := range pki.Purposes() {
		before := newKeys()
		file := string(before.Encode())
		introducing := expect.Must(before.Rotate("request", []pki.Purpose{purpose}, now))
		switching := introducing.Advance()
		after := switching.Advance()

		old, fresh := before.Rings[purpose].Current, *introducing.Rings[purpose].Next
		for i, c := range []struct {
			keys     *pki.Keys
			stage    pki.Stage
			trusted  []pki.Key
			rotating []pki.Purpose
		}{
			{before, pki.Settled, []pki.Key{old}, []pki.Purpose{}},
			{introducing, pki.Introducing, []pki.Key{old, fresh}, []pki.Purpose{purpose}},
			{switching, pki.Switching, []pki.Key{fresh, old}, []pki.Purpose{purpose}},
			{after, pki.Settled, []pki.Key{fresh}, []pki.Purpose{}},
		} {
			expect.Same(t, c.stage, c.keys.Rings[purpose].Stage())
			expect.Same(t, c.trusted, c.keys.Rings[purpose].Trusted())
			expect.Same(t, c.rotating, c.keys.Rotating())
			expect.Same(t, i+1, c.keys.Generation)
		}
		expect.Same(t, introducing.Rings[purpose].Bundle(), switching.Rings[purpose].Bundle())
		expect.Same(t, "request", after.Request)
		expect.Same(t, file, string(before.Encode()))

		again := expect.Must(after.Rotate("again", []pki.Purpose{purpose}, now)).Advance().Advance()
		expect.Same(t, []pki.Key{old, fresh}, again.Rings[purpose].Retired)
	}
}

func TestASecondRequestLeavesARunningRotationAsItIs(t *testing.T) {
	introducing := expect.Must(newKeys().Rotate("first", pki.Authorities(), now))
	for _, keys := range []*pki.Keys{introducing, introducing.Advance()} {
		expect.Same(t, keys.Rings, expect.Must(keys.Rotate("second", pki.Authorities(), now)).Rings)
	}
}
