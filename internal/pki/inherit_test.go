package pki_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"math/big"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

var rsaKey = sync.OnceValue(func() *rsa.PrivateKey { return expect.Must(rsa.GenerateKey(rand.Reader, 2048)) })

func block(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// foreignCA is a CA that Keelson did not make.
type foreignCA struct {
	pki.Pair
	certificate *x509.Certificate
	key         crypto.Signer
}

// newForeignCA makes a key unless it is given one, and a root unless it is given a parent.
func newForeignCA(name string, key crypto.Signer, parent *foreignCA, edits ...func(*x509.Certificate)) foreignCA {
	if key == nil {
		_, key, _ = ed25519.GenerateKey(rand.Reader)
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(0), Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: now.AddDate(-3, 0, 0), NotAfter: now.AddDate(7, 0, 0), KeyUsage: x509.KeyUsageCertSign,
	}
	for _, edit := range edits {
		edit(template)
	}
	if parent == nil {
		parent = &foreignCA{certificate: template, key: key}
	}
	der := expect.Must(x509.CreateCertificate(rand.Reader, template, parent.certificate, key.Public(), parent.key))
	private := block("PRIVATE KEY", expect.Must(x509.MarshalPKCS8PrivateKey(key)))
	pair := pki.Pair{Public: block("CERTIFICATE", der), Private: private}
	return foreignCA{pair, expect.Must(x509.ParseCertificate(der)), key}
}

// withoutKeyID says by hand that the certificate is a CA's, since Go gives each that it knows of a SubjectKeyId.
func withoutKeyID(template *x509.Certificate) {
	template.IsCA, template.BasicConstraintsValid = false, false
	template.ExtraExtensions = []pkix.Extension{
		{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Value: expect.Must(asn1.Marshal(struct{ IsCA bool }{true}))},
	}
}

// foundWith has one CA for the cluster and etcd, and the private key as the file that verifies tokens, as RKE does.
func foundWith(authority pki.Pair) pki.Found {
	tokens := block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey()))
	return pki.Found{
		KubernetesCA: authority, EtcdCA: authority, FrontProxyCA: newForeignCA("front-proxy", nil, nil).Pair,
		ServiceAccount: pki.Pair{Public: tokens, Private: tokens},
	}
}

func inherit(found pki.Found) *pki.Keys { return expect.Must(pki.Inherit("cluster", found, now)) }

func TestLeavesOfAnInheritedCAWorkAndAreNotRenewedAtOnce(t *testing.T) {
	root, other := newForeignCA("root", nil, nil), newForeignCA("other", nil, nil)
	below, old := newForeignCA("below", nil, &root), newForeignCA("kube-ca", rsaKey(), nil, withoutKeyID)
	expect.Same(t, 0, len(old.certificate.SubjectKeyId))
	ended := newForeignCA("root", root.key, nil, func(c *x509.Certificate) { c.NotAfter = now.Add(-time.Hour) })
	pkcs1 := foundWith(old.Pair).ServiceAccount.Private
	twin := newForeignCA(serverLeaf().CommonName, nil, nil)
	own := newKeys().Rings[pki.KubernetesCA].Current
	saved := func(text []byte) []byte { return []byte("note\r\n" + strings.ReplaceAll(string(text), "\n", "\r\n")) }
	for name, c := range map[string]struct {
		public, private, signer, clientsTrust []byte
	}{
		"RSA in PKCS#8, with no key ID": {old.Public, old.Private, old.Public, old.Public},
		"RSA in PKCS#1":                 {old.Public, pkcs1, old.Public, old.Public},
		"ECDSA after its parameters": {
			[]byte(own.Public), append(block("EC PARAMETERS", []byte{5, 0}), own.Private...),
			[]byte(own.Public), []byte(own.Public),
		},
		"the last of a bundle":      {slices.Concat(other.Public, root.Public), root.Private, root.Public, root.Public},
		"renewed with the same key": {slices.Concat(ended.Public, root.Public), root.Private, root.Public, root.Public},
		"an intermediate": {
			slices.Concat(root.Public, below.Public), below.Private, below.Public, root.Public,
		},
		"an intermediate alone": {below.Public, below.Private, below.Public, below.Public},
		"saved on Windows":      {saved(root.Public), saved(root.Private), root.Public, root.Public},
		"named like its leaf":   {twin.Public, twin.Private, twin.Public, twin.Public},
	} {
		t.Run(name, func(t *testing.T) {
			keys := inherit(foundWith(pki.Pair{Public: c.public, Private: c.private}))
			expect.OK(t, keys.Check())
			ring := keys.Rings[pki.KubernetesCA]
			expect.Same(t, string(c.signer), string(ring.Current.Signer()))
			expect.Same(t, len(expect.Must(cert.ParseCertsPEM(c.public))),
				len(expect.Must(cert.ParseCertsPEM(ring.Bundle()))))

			issued := expect.Must(keys.Issue(serverLeaf(), now))
			expect.Same(t, "", keys.Renewal(serverLeaf(), expect.Must(facts.ParseCertificate(issued.Certificate)), now))
			server := expect.Must(keys.ClientTLS(serverLeaf(), now))
			client := expect.Must(keys.ClientTLS(clientLeaf(), now))
			client.RootCAs = expect.Must(cert.NewPoolFromBytes(c.clientsTrust))
			expect.OK(t, handshake(t, server, client, "api", now))
		})
	}
}

// RKE's members allow only these, also when they dial a peer.
func TestAServerUnderAnRSACASpeaksToPeersWithOnlyRSASuites(t *testing.T) {
	keys := inherit(foundWith(newForeignCA("kube-ca", rsaKey(), nil).Pair))
	server, client := expect.Must(keys.ClientTLS(serverLeaf(), now)), expect.Must(keys.ClientTLS(clientLeaf(), now))
	for _, config := range []*tls.Config{server, client} {
		config.MaxVersion = tls.VersionTLS12
		config.CipherSuites = []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
	}
	expect.OK(t, handshake(t, server, client, "api", now))
}

func TestEveryKeyThatVerifiedTokensStaysAndNoPrivateOneIsPublished(t *testing.T) {
	found := foundWith(newForeignCA("ca", nil, nil).Pair)
	earlier := newKeys().Rings[pki.ServiceAccount].Current.Public
	found.ServiceAccount.Public = append([]byte(earlier), found.ServiceAccount.Public...)
	bundle := inherit(found).Rings[pki.ServiceAccount].Bundle()
	signer := block("PUBLIC KEY", expect.Must(x509.MarshalPKIXPublicKey(rsaKey().Public())))
	expect.Same(t, string(signer)+earlier, string(bundle))
	expect.Same(t, 2, len(expect.Must(keyutil.ParsePublicKeysPEM(bundle))))
}

func TestACAThatCannotServeIsRefused(t *testing.T) {
	good := newForeignCA("ca", nil, nil)
	edited := func(edit func(*x509.Certificate)) pki.Pair { return newForeignCA("ca", nil, nil, edit).Pair }
	for want, pair := range map[string]pki.Pair{
		"there is no private key":   {Public: good.Public},
		"certificate is missing":    {Private: good.Private},
		"belongs to none":           {Public: good.Public, Private: newForeignCA("ca", nil, nil).Private},
		"has a passphrase":          {Public: good.Public, Private: block("ENCRYPTED PRIVATE KEY", []byte("a"))},
		"private key is damaged":    {Public: good.Public, Private: block("PRIVATE KEY", []byte("a"))},
		"expired on 2030-01-02":     edited(func(c *x509.Certificate) { c.NotAfter = now }),
		"cannot sign this kind":     edited(func(c *x509.Certificate) { c.IsCA = false }),
		"not authorized to sign":    edited(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"test"} }),
		"an incompatible key usage": edited(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{1} }),
	} {
		_, err := pki.Inherit("cluster", foundWith(pair), now)
		expect.Error(t, err, want)
		expect.Error(t, err, "the kubernetes-ca key cannot be taken over")
		expect.Error(t, err, "the etcd-ca key cannot be taken over")
	}
}

func TestWhatIsReplacedAfterAnAdoption(t *testing.T) {
	expect.Same(t, 0, len(newKeys().ToReplace()))
	found := foundWith(newForeignCA("kube-ca", nil, nil, withoutKeyID).Pair)
	keys := inherit(found)
	expect.Same(t, []pki.Purpose{pki.EtcdCA, pki.Encryption}, keys.ToReplace())
	leaf := serverLeaf()
	leaf.Authority = pki.EtcdCA
	before := expect.Must(facts.ParseCertificate(expect.Must(keys.Issue(leaf, now)).Certificate))

	keys = expect.Must(keys.Rotate("finish", keys.ToReplace(), now))
	for range 3 {
		expect.Same(t, 0, len(keys.ToReplace()))
		expect.Same(t, keys, expect.Must(pki.Parse(keys.Encode())))
		expect.OK(t, keys.Check())
		keys = keys.Advance()
	}
	expect.Same(t, "is not from the current CA", keys.Renewal(leaf, before, now))
	expect.Same(t, false, keys.Rings[pki.EtcdCA].TrustsInherited())
	expect.Same(t, true, keys.Rings[pki.KubernetesCA].TrustsInherited())

	found.EtcdCA = newForeignCA("etcd-ca", nil, nil).Pair
	expect.Same(t, []pki.Purpose{pki.Encryption}, inherit(found).ToReplace())
}
