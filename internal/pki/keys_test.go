package pki_test

import (
	"crypto/rsa"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
)

var now = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

func newKeys() *pki.Keys { return expect.Must(pki.New("cluster", now)) }

func TestNoKeyIsUsedTwice(t *testing.T) {
	secrets := map[string]bool{}
	for _, keys := range []*pki.Keys{newKeys(), newKeys()} {
		expect.Same(t, nil, keys.Check())
		expect.Same(t, 32,
			len(expect.Must(base64.StdEncoding.DecodeString(keys.Rings[pki.Encryption].Current.Private))))
		for _, ring := range keys.Rings {
			secrets[ring.Current.Private] = true
		}
	}
	expect.Same(t, 2*len(pki.Purposes()), len(secrets))
}

func TestAuthoritiesLastTwentyYears(t *testing.T) {
	for _, purpose := range pki.Authorities() {
		expect.Same(t, now.AddDate(0, 0, 20*365), expect.Must(newKeys().Expiry(purpose)))
	}
}

func TestKeysSurviveTheirFileAtEveryStage(t *testing.T) {
	keys := expect.Must(newKeys().Rotate("request", pki.Purposes(), now))
	for range 3 {
		expect.Same(t, keys, expect.Must(pki.Parse(keys.Encode())))
		keys = keys.Advance()
	}
}

func TestAPartHoldsOnlyItsOwnKeys(t *testing.T) {
	keys := newKeys()
	part := expect.Must(pki.Parse(keys.Encode(pki.EtcdCA)))
	expect.Same(t, []pki.Purpose{pki.EtcdCA}, slices.Collect(maps.Keys(part.Rings)))
	expect.Same(t, "the kubernetes-ca key is missing", part.Check().Error())
	expect.Same(t, nil, keys.Check())
}

func TestDamagedFilesAreRefusedWithoutQuotingThem(t *testing.T) {
	whole := string(newKeys().Encode())
	for _, text := range []string{
		"", "null", "{}", `{"clusterID":"a"}`, whole[:len(whole)/2], `{"generation":"secret"}`,
	} {
		if _, err := pki.Parse([]byte(text)); err == nil || err.Error() != "the keys are damaged" {
			t.Errorf("%.30q gave %v", text, err)
		}
	}
}

func TestAnAuthorityWithAnothersKeyIsDamaged(t *testing.T) {
	keys := newKeys()
	ring := keys.Rings[pki.EtcdCA]
	ring.Current.Private = keys.Rings[pki.KubernetesCA].Current.Private
	keys.Rings[pki.EtcdCA] = ring
	_, issueErr := keys.Issue(pki.Leaf{Authority: pki.EtcdCA}, now)
	for _, err := range []error{keys.Check(), issueErr} {
		if err == nil || !strings.Contains(err.Error(), "the etcd-ca key is damaged") {
			t.Errorf("got %v", err)
		}
	}
}

func TestTokensAreSignedWithRSA(t *testing.T) {
	rotated := expect.Must(newKeys().Rotate("request", []pki.Purpose{pki.ServiceAccount}, now))
	for _, key := range rotated.Rings[pki.ServiceAccount].Trusted() {
		signer, isRSA := expect.Must(keyutil.ParsePrivateKeyPEM([]byte(key.Private))).(*rsa.PrivateKey)
		if !isRSA || !signer.PublicKey.Equal(expect.Must(keyutil.ParsePublicKeysPEM([]byte(key.Public)))[0]) {
			t.Errorf("the key %s is no RSA key pair", key.ID)
		}
	}
}
