package pki_test

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/versioned"
)

func v1Keys(name string) *pki.Keys {
	return expect.Must(pki.Parse(expect.Must(os.ReadFile("testdata/v1/" + name))))
}

// abridged puts a checksum of both halves in the place of each key.
func abridged(keys *pki.Keys) *pki.Keys {
	abridge := func(key *pki.Key) {
		if key != nil {
			*key = pki.Key{ID: key.ID, Private: fmt.Sprintf("%.8x", sha256.Sum256([]byte(key.Public+key.Private)))}
		}
	}
	for purpose, ring := range keys.Rings {
		abridge(&ring.Current)
		abridge(ring.Next)
		abridge(ring.Previous)
		for i := range ring.Retired {
			abridge(&ring.Retired[i])
		}
		keys.Rings[purpose] = ring
	}
	return keys
}

func TestFormat1(t *testing.T) {
	want := &pki.Keys{
		ClusterID: "c0ffee", Generation: 8, LeafEpoch: 1,
		Request: "20260102T030405.000000006Z-abcdefgh",
		Rings: map[pki.Purpose]pki.Ring{
			pki.KubernetesCA: {
				Current:  pki.Key{ID: "6eca10fb8baedb74d63f1053c0ca460b6b5455ee", Private: "ab146816c004d0ff"},
				Previous: &pki.Key{ID: "14445bc13acd173250ade1aaa234968862c6a326", Private: "577b94a42a3c0c3d"},
			},
			pki.EtcdCA: {
				Current: pki.Key{ID: "5dc2f5f8bfd80ae7914d3a3565424641a6bbdb25", Private: "406bec4ed5afb64e"},
			},
			pki.FrontProxyCA: {
				Current: pki.Key{ID: "e74d4b16518a051959c99f4d40955455cb808564", Private: "8490fe26c723a8b0"},
			},
			pki.ServiceAccount: {
				Current: pki.Key{ID: "66786db36fe24392ad503b72ac742d2e6879ff39", Private: "c87558b18e0e6bac"},
				Next:    &pki.Key{ID: "f0d48fdde9acb99cdaade5b3b86c524f0f3c0538", Private: "69f6fa6ee0b23e02"},
			},
			pki.Encryption: {
				Current: pki.Key{ID: "TIDNJHNVW777", Private: "395b7f0450b15b8c"},
				Retired: []pki.Key{{ID: "PEBPCD2JXX73", Private: "0b0b749a027d0f2c"}},
			},
		},
	}
	expect.Same(t, want, abridged(v1Keys("keys.json")))
	want.Rings = map[pki.Purpose]pki.Ring{pki.EtcdCA: want.Rings[pki.EtcdCA]}
	expect.Same(t, want, abridged(v1Keys("etcd-keys.json")))
}

// Hosts hold copies, which would all be written again if a byte differed.
func TestKeysThatFormat1CanHoldKeepIt(t *testing.T) {
	expect.Same(t, string(expect.Must(os.ReadFile("testdata/v1/keys.json"))), string(v1Keys("keys.json").Encode()))
}

func TestFormat1KeysStillSign(t *testing.T) {
	keys := v1Keys("keys.json")
	expect.Same(t, nil, keys.Check())
	for _, authority := range pki.Authorities() {
		config := expect.Must(
			keys.ClientTLS(pki.Leaf{Authority: authority, CommonName: "a", Client: true, Lifetime: time.Hour}, now))
		_, err := config.Certificates[0].Leaf.Verify(x509.VerifyOptions{
			Roots: config.RootCAs, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		})
		expect.Same(t, nil, err)
	}
}

func TestNewerKeysAreRefused(t *testing.T) {
	_, err := pki.Parse([]byte(`{"rings":[],"formatVersion":3}`))
	if !errors.Is(err, versioned.ErrNewer) {
		t.Fatalf("got %v", err)
	}
	expect.Same(t, "the file of keys was written by a newer Keelson: it has format 3, and this release reads up to 2; "+
		"use a newer Keelson", err.Error())
}
