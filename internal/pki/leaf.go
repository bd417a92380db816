package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"time"

	"keelson.dev/keelson/internal/facts"
)

// Backdating lets a host whose clock is behind accept a new certificate.
const Backdating = time.Hour

// Leaf says what a certificate must mean.
type Leaf struct {
	Authority         Purpose
	CommonName, Group string
	// Names are DNS names and IP addresses, sorted. A leaf with names can serve.
	Names    []string
	Client   bool
	Lifetime time.Duration
}

// Issued is a certificate with its key, both in PEM.
type Issued struct{ Certificate, Key []byte }

// Issue makes a key and signs it. Further groups are for a person, whose certificate is never compared with a Leaf.
func (k *Keys) Issue(leaf Leaf, now time.Time, moreGroups ...string) (Issued, error) {
	parent, pair, err := k.authority(leaf.Authority)
	if err != nil {
		return Issued{}, err
	}
	// Those who trust an RSA CA may allow only RSA's cipher suites, which a server needs such a key for.
	useRSA := parent.PublicKeyAlgorithm == x509.RSA && len(leaf.Names) > 0
	signer, key, err := newSigner(useRSA)
	if err != nil {
		return Issued{}, err
	}
	// An inherited CA may have no SubjectKeyId, and Renewal knows a leaf's CA by this.
	issuer, err := hex.DecodeString(k.Rings[leaf.Authority].Current.ID)
	if err != nil {
		return Issued{}, fmt.Errorf("the ID of the %s key is damaged: %w", leaf.Authority, err)
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: leaf.CommonName},
		NotBefore: now.Add(-Backdating),
		NotAfter:  now.Add(leaf.Lifetime),
		KeyUsage:  x509.KeyUsageDigitalSignature,

		AuthorityKeyId: issuer,
	}
	if useRSA {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	if leaf.Group != "" {
		template.Subject.Organization = append([]string{leaf.Group}, moreGroups...)
	}
	if leaf.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if len(leaf.Names) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, name := range leaf.Names {
		if address := net.ParseIP(name); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, signer.Public(), pair.PrivateKey)
	if err != nil {
		return Issued{}, fmt.Errorf("issue a certificate for %s: %w", leaf.CommonName, err)
	}
	preamble := fmt.Appendf(nil, facts.CertificatePreamble, fmt.Sprintf("%x", sha256.Sum256(key)), k.LeafEpoch)
	certificate := slices.Concat(preamble, encodePEM("CERTIFICATE", der), intermediates(pair))
	return Issued{Certificate: certificate, Key: key}, nil
}

// intermediates go with a leaf, for clients that trust only the root above an inherited CA.
func intermediates(authority tls.Certificate) (chain []byte) {
	for _, der := range authority.Certificate {
		certificate, err := x509.ParseCertificate(der)
		if err == nil && !bytes.Equal(certificate.RawIssuer, certificate.RawSubject) {
			chain = append(chain, encodePEM("CERTIFICATE", der)...)
		}
	}
	return chain
}

// Meaning is what the probe would find of the leaf, had it been issued now.
func (k *Keys) Meaning(leaf Leaf, now time.Time) facts.Certificate {
	return facts.Certificate{
		Issuer: k.Rings[leaf.Authority].Current.ID, CommonName: leaf.CommonName, Group: leaf.Group, Names: leaf.Names,
		NotBefore: now.Add(-Backdating), NotAfter: now.Add(leaf.Lifetime), Epoch: k.LeafEpoch,
	}
}

// Renewal says why a certificate must be issued again, or nothing if it may stay.
func (k *Keys) Renewal(leaf Leaf, have facts.Certificate, now time.Time) string {
	switch {
	case !now.Before(have.NotAfter):
		return "has expired"
	case have.Issuer != k.Rings[leaf.Authority].Current.ID:
		return "is not from the current CA"
	case have.CommonName != leaf.CommonName || have.Group != leaf.Group:
		return "has the wrong subject"
	case !slices.Equal(have.Names, leaf.Names):
		return "needs other names"
	case have.Epoch != k.LeafEpoch:
		return "is being rotated"
	case !now.Before(RenewalTime(have)):
		return "has less than a third of its life left"
	case !sameLife(have, leaf):
		return "needs another lifetime"
	}
	return ""
}

// sameLife allows for X.509 keeping whole seconds.
func sameLife(have facts.Certificate, leaf Leaf) bool {
	return (life(have) - leaf.Lifetime).Abs() <= time.Second
}

func life(certificate facts.Certificate) time.Duration {
	return certificate.NotAfter.Sub(certificate.NotBefore) - Backdating
}

// RenewalTime is when a certificate has a third of its life left.
func RenewalTime(certificate facts.Certificate) time.Time {
	return certificate.NotAfter.Add(-life(certificate) / 3)
}

// LastRenewalTime is when a certificate has a tenth of its life left. From then on, nothing holds its renewal.
func LastRenewalTime(certificate facts.Certificate) time.Time {
	return certificate.NotAfter.Add(-life(certificate) / 10)
}

// HalfLife is when a certificate has half of its life left.
func HalfLife(certificate facts.Certificate) time.Time {
	return certificate.NotAfter.Add(-life(certificate) / 2)
}

// Expiry is when a CA ends.
func (k *Keys) Expiry(authority Purpose) (time.Time, error) {
	certificate, _, err := k.authority(authority)
	if err != nil {
		return time.Time{}, err
	}
	return certificate.NotAfter, nil
}

// ClientTLS issues a leaf, and trusts what its authority trusts.
func (k *Keys) ClientTLS(leaf Leaf, now time.Time) (*tls.Config, error) {
	issued, err := k.Issue(leaf, now)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(issued.Certificate, issued.Key)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(k.Rings[leaf.Authority].Bundle())
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

func (k *Keys) authority(purpose Purpose) (*x509.Certificate, tls.Certificate, error) {
	key := k.Rings[purpose].Current
	pair, err := tls.X509KeyPair([]byte(key.Public), []byte(key.Private))
	if err != nil {
		return nil, tls.Certificate{}, fmt.Errorf("the %s key is damaged: %w", purpose, err)
	}
	return pair.Leaf, pair, nil
}
