package ssh

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/expect"
)

func newECDSASigner() ssh.Signer {
	return expect.Must(ssh.NewSignerFromKey(expect.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
}

func keyText(key ssh.Signer) string { return " " + HostKey{key.PublicKey()}.String() + "\n" }

func hashedLine(address string, key ssh.Signer) string {
	return xknownhosts.HashHostname(knownhosts.Normalize(address)) + keyText(key)
}

func TestUnknownThenTrusted(t *testing.T) {
	f := newFixture(t)
	s := f.stranger(&server{})
	h := f.host(s)
	fingerprint := ssh.FingerprintSHA256(s.hostKeys[0].PublicKey())
	f.fails(f.try(h), ErrHostKey, "unknown", fingerprint, "keelson trust 127.0.0.1", f.path("known_hosts"))
	key, err := h.pool.Scan(t.Context(), s.target())
	f.ok(err)
	equal(f, "fingerprint", key.Fingerprint(), fingerprint)
	equal(f, "keys offered", s.tries.Load(), 0)
	equal(f, "recorded", f.read("known_hosts"), "")
	f.ok(h.pool.Trust(s.target(), key))
	f.ok(f.try(h))
}

func TestChangedKeyIsNeverAccepted(t *testing.T) {
	for _, old := range []ssh.Signer{newSigner(), newECDSASigner()} {
		f := newFixture(t)
		f.options.AcceptNewHostKeys = true
		s := f.stranger(&server{})
		f.write("known_hosts", hashedLine(s.address, old))
		h := f.host(s)
		f.fails(f.try(h), ErrHostKey, "changed", ssh.FingerprintSHA256(s.hostKeys[0].PublicKey()), "known_hosts:1",
			"keelson trust")
		equal(f, "keys offered", s.tries.Load(), 0)

		f.write("known_hosts", hashedLine(s.address, s.hostKeys[0]))
		f.ok(f.try(h))
	}
}

func TestAcceptNewRecordsEveryHost(t *testing.T) {
	f := newFixture(t)
	f.options.AcceptNewHostKeys = true
	f.options.KnownHostsFile = f.path("new/hosts")
	var group errgroup.Group
	var servers []*server
	for range 6 {
		s := f.stranger(&server{})
		servers = append(servers, s)
		h := f.host(s)
		group.Go(func() error { return f.try(h) })
	}
	f.ok(group.Wait())
	f.options.AcceptNewHostKeys = false
	for _, s := range servers {
		f.ok(f.try(f.host(s)))
	}
}

func TestTheKnownKeyTypeIsAskedFor(t *testing.T) {
	f := newFixture(t)
	f.ok(f.try(f.host(f.serve(&server{hostKeys: []ssh.Signer{newECDSASigner(), newSigner()}}))))
	f.ok(f.try(f.host(f.serve(&server{hostKeys: []ssh.Signer{newSigner(), newECDSASigner()}}))))
}

func TestHostCertificates(t *testing.T) {
	f := newFixture(t)
	f.options.AcceptNewHostKeys = true
	authority := newECDSASigner()
	certified := func(signer ssh.Signer, principal string) *server {
		key := newSigner()
		certificate := expect.Must(ssh.NewCertSigner(certify(signer, key.PublicKey(), ssh.HostCert, principal), key))
		s := f.stranger(&server{hostKeys: []ssh.Signer{key, certificate}})
		f.write("known_hosts", "@cert-authority "+knownLine(s.address, authority))
		return s
	}
	f.ok(f.try(f.host(certified(authority, "127.0.0.1"))))
	anyPort := certified(authority, "127.0.0.1")
	f.write("known_hosts", "@cert-authority 127.0.0.*"+keyText(authority))
	f.ok(f.try(f.host(anyPort)))
	equal(f, "lines", strings.Count(f.read("known_hosts"), "\n"), 1)
	for _, revoked := range []ssh.Signer{authority, anyPort.hostKeys[0]} {
		f.write("known_hosts", "@cert-authority 127.0.0.*"+keyText(authority)+"@revoked *"+keyText(revoked))
		f.fails(f.try(f.host(anyPort)), ErrHostKey)
	}
	f.fails(f.try(f.host(certified(authority, "other.example.com"))), ErrHostKey, "certificate")
	s := certified(newSigner(), "127.0.0.1")
	h := f.host(s)
	f.fails(f.try(h), ErrHostKey, "certificate")
	f.ok(h.pool.Trust(s.target(), expect.Must(h.pool.Scan(t.Context(), s.target()))))
	f.ok(f.try(h))

	f.write("known_hosts", knownLine(anyPort.address,
		anyPort.hostKeys[0])+"@cert-authority 127.0.0.*"+keyText(authority)+"@revoked *"+keyText(authority))
	f.fails(f.try(f.host(anyPort)), ErrHostKey, "authority", "revokes")
	plain := f.stranger(&server{})
	f.write("known_hosts", "@cert-authority "+knownLine(plain.address, authority))
	f.fails(f.try(f.host(plain)), ErrHostKey, "without a certificate")
	f.write("known_hosts", f.read("known_hosts")+knownLine(plain.address, newSigner()))
	f.fails(f.try(f.host(plain)), ErrHostKey, "has changed", "known_hosts:2")
}

func TestRevokedKey(t *testing.T) {
	f := newFixture(t)
	f.options.AcceptNewHostKeys = true
	s := f.stranger(&server{})
	f.write("known_hosts", "@revoked *"+keyText(s.hostKeys[0]))
	h := f.host(s)
	f.fails(f.try(h), ErrHostKey, "revokes")
	f.fails(h.pool.Trust(s.target(), HostKey{s.hostKeys[0].PublicKey()}), ErrHostKey, "revokes")
}

func TestTrustReplacesOnlyThatHost(t *testing.T) {
	f := newFixture(t)
	old, fresh := newSigner(), newSigner()
	kept := "# a.example.com is ours\n\n[a.example.com]:2222" + keyText(old) + "@cert-authority a.example.com" +
		keyText(old) + hashedLine("b.example.com:22", old)
	file := f.write("real", kept+"A.example.com"+keyText(old)+hashedLine("a.example.com:22", newECDSASigner())+
		"c.example.com,a.example.com"+strings.TrimSuffix(keyText(old), "\n"))
	f.ok(os.Chmod(file, 0o644))
	f.ok(os.Symlink(file, f.path("known_hosts")))
	target := Target{Address: "a.example.com"}
	target.SSH.User = "ops"
	f.ok(f.pool().Trust(target, HostKey{fresh.PublicKey()}))

	added, ok := strings.CutPrefix(f.read("real"), kept+"c.example.com"+keyText(old))
	name, key, _ := strings.Cut(added, " ")
	if !ok || !isHashOf(name, "a.example.com") || " "+key != keyText(fresh) {
		t.Errorf("known_hosts is now:\n%s", f.read("real"))
	}
	equal(f, "mode", expect.Must(os.Stat(file)).Mode(), 0o644)

	f.fails(f.pool().Trust(target, HostKey{}), nil, "no host key")
	target.Address = "*"
	f.fails(f.pool().Trust(target, HostKey{fresh.PublicKey()}), nil, "not a host name")
}

func TestTrustIPv6(t *testing.T) {
	f := newFixture(t)
	key := newSigner()
	for _, address := range []string{"[::1]:22", "[::1]:2222", "[::1]:22"} {
		f.ok(f.pool().Trust((&server{address: address}).target(), HostKey{key.PublicKey()}))
	}
	equal(f, "known_hosts", f.read("known_hosts"), "[::1]:2222"+keyText(key)+"::1"+keyText(key))
}

func TestParseHostKey(t *testing.T) {
	f := newFixture(t)
	key := newSigner()
	for _, form := range []string{
		"%s", "%s root@host\n", "# banner\n[a.example.com]:2222,198.51.100.1 %s\n", "|1|c2FsdA==|aGFzaA== %s",
	} {
		parsed, err := ParseHostKey(fmt.Sprintf(form, HostKey{key.PublicKey()}))
		f.ok(err)
		equal(f, form, parsed.Fingerprint(), ssh.FingerprintSHA256(key.PublicKey()))
	}
	_, err := ParseHostKey("ssh-ed25519 nonsense")
	f.fails(err, nil, "not an SSH public key")
}

func TestTheSystemsKnownHostsAreReadAndNeverWritten(t *testing.T) {
	f := newFixture(t)
	s := f.stranger(&server{})
	f.write("config", "GlobalKnownHostsFile "+f.write("system", knownLine(s.address, s.hostKeys[0])))
	f.ok(f.try(f.host(s)))

	f.options.KnownHostsFile = f.path("only")
	f.fails(f.try(f.host(s)), ErrHostKey, "unknown")

	f.options.KnownHostsFile, f.options.AcceptNewHostKeys = "", true
	old := knownLine(s.address, newSigner())
	f.write("system", old)
	h := f.host(s)
	f.fails(f.try(h), ErrHostKey, "changed", "system:1")
	f.ok(h.pool.Trust(s.target(), HostKey{s.hostKeys[0].PublicKey()}))
	f.ok(f.try(h))
	equal(f, "the system's file", f.read("system"), old)
}

func TestAnUnknownBastionsErrorHasItsLine(t *testing.T) {
	f := newFixture(t)
	s, gate := f.serve(&server{}), f.stranger(&server{})
	h := f.pool().Host(behind(s, gate.address))
	line := knownLine(gate.address, gate.hostKeys[0])
	f.fails(f.try(h), ErrHostKey, "`"+strings.TrimSpace(line)+"`", "`keelson trust "+gate.address+"`")
	f.write("known_hosts", f.read("known_hosts")+line)
	f.ok(f.try(h))
}
