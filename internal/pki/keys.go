// Package pki is a cluster's long-lived keys, their rotation, and the leaf
// certificates issued from them. It does no I/O and reads no clock.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"keelson.dev/keelson/internal/versioned"
)

// FormatVersion is the newest format of the keys file. It adds inherited keys, so a file without one keeps the
// first format, and hosts' copies of it stay as they are.
const FormatVersion = 2

// authorityLifetime is long because an expired CA takes the whole cluster down.
const authorityLifetime = 20 * 365 * 24 * time.Hour

// Purpose names one of the long-lived keys.
type Purpose string

// The purposes.
const (
	KubernetesCA   Purpose = "kubernetes-ca"
	EtcdCA         Purpose = "etcd-ca"
	FrontProxyCA   Purpose = "front-proxy-ca"
	ServiceAccount Purpose = "service-account"
	Encryption     Purpose = "encryption"
)

// Purposes lists them all.
func Purposes() []Purpose {
	return []Purpose{KubernetesCA, EtcdCA, FrontProxyCA, ServiceAccount, Encryption}
}

// Authorities lists the purposes that are CAs.
func Authorities() []Purpose { return []Purpose{KubernetesCA, EtcdCA, FrontProxyCA} }

// Keys is a cluster's secrets. Methods that change it return a copy.
type Keys struct {
	ClusterID string `json:"clusterID"`
	// Generation rises with every change, so that hosts can tell stale keys.
	Generation int `json:"generation"`
	// LeafEpoch rises when all leaves are to be issued again.
	LeafEpoch int `json:"leafEpoch"`
	// Request is the last rotation request that was taken up, so that none counts twice.
	Request string           `json:"request,omitempty"`
	Rings   map[Purpose]Ring `json:"rings"`
}

// Key is a CA, a signing key or an encryption key.
type Key struct {
	ID string `json:"id"`
	// Public is a certificate or public key in PEM; an encryption key has none. In an inherited key,
	// the others that the old installer trusted follow it.
	Public string `json:"public,omitempty"`
	// Private is a key in PEM, or an encryption key in base64.
	Private string `json:"private"`
	// Inherited is set for a key that another installer made.
	Inherited bool `json:"inherited,omitempty"`
	// Rules stand in for Private in an inherited encryption key.
	Rules []Rule `json:"rules,omitempty"`
}

// Secrets lists all of the key that must not be shown.
func (k Key) Secrets() []string {
	secrets := []string{k.Private}
	for _, rule := range k.Rules {
		for _, cipher := range rule.Ciphers {
			secrets = append(secrets, cipher.Secret)
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// Signer is a CA's own certificate, without the others that it came with.
func (k Key) Signer() []byte {
	_, rest := pem.Decode([]byte(k.Public))
	return []byte(k.Public[:len(k.Public)-len(rest)])
}

// New makes the keys of a new cluster.
func New(clusterID string, now time.Time) (*Keys, error) {
	keys := &Keys{ClusterID: clusterID, Generation: 1, Rings: map[Purpose]Ring{}}
	for _, purpose := range Purposes() {
		key, err := newKey(purpose, now)
		if err != nil {
			return nil, err
		}
		keys.Rings[purpose] = Ring{Current: key}
	}
	return keys, nil
}

// Parse reads what Encode wrote.
func Parse(data []byte) (*Keys, error) {
	if err := versioned.Check("the file of keys", data, FormatVersion); err != nil {
		return nil, err
	}
	var keys Keys
	err := json.Unmarshal(data, &keys)
	// The decoder's own error could quote a secret.
	if err != nil || keys.ClusterID == "" || len(keys.Rings) == 0 {
		return nil, errors.New("the keys are damaged")
	}
	return &keys, nil
}

// Check reports a key that is missing or unusable.
func (k *Keys) Check() error {
	for _, purpose := range Purposes() {
		ring := k.Rings[purpose]
		if ring.Current.Private == "" && ring.Current.Rules == nil {
			return fmt.Errorf("the %s key is missing", purpose)
		}
		for _, key := range ring.Trusted() {
			if err := key.check(purpose); err != nil {
				return fmt.Errorf("the %s key is damaged: %w", purpose, err)
			}
		}
	}
	return nil
}

func (k Key) check(purpose Purpose) error {
	if k.ID == "" {
		return errors.New("it has no ID")
	}
	switch purpose {
	case Encryption:
		if k.Inherited {
			return checkRules(k.Rules)
		}
		if secret, err := base64.StdEncoding.DecodeString(k.Private); err != nil || len(secret) != 32 {
			return errors.New("it is not 32 bytes in base64")
		}
		return nil
	case ServiceAccount:
		if _, err := keyutil.ParsePrivateKeyPEM([]byte(k.Private)); err != nil {
			return err
		}
		_, err := keyutil.ParsePublicKeysPEM([]byte(k.Public))
		return err
	default:
		_, err := tls.X509KeyPair([]byte(k.Public), []byte(k.Private))
		return err
	}
}

// Encode writes the keys with these purposes, or all when none is named.
func (k *Keys) Encode(purposes ...Purpose) []byte {
	part := *k
	if len(purposes) > 0 {
		part.Rings = map[Purpose]Ring{}
		for _, purpose := range purposes {
			part.Rings[purpose] = k.Rings[purpose]
		}
	}
	format := 1
	for _, ring := range part.Rings {
		if slices.ContainsFunc(ring.All(), isInherited) {
			format = FormatVersion
		}
	}
	// Strings, numbers and maps of them always encode.
	data, _ := json.Marshal(struct {
		FormatVersion int `json:"formatVersion"`
		Keys
	}{format, part})
	return append(data, '\n')
}

func newKey(purpose Purpose, now time.Time) (Key, error) {
	if purpose == Encryption {
		secret := make([]byte, 32)
		_, _ = rand.Read(secret) // It never fails.
		return Key{ID: rand.Text()[:12], Private: base64.StdEncoding.EncodeToString(secret)}, nil
	}
	// Some who verify tokens, such as Entra's workload identity, take only RSA.
	signer, private, err := newSigner(purpose == ServiceAccount)
	if err != nil {
		return Key{}, err
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	if err != nil {
		return Key{}, err
	}
	id := keyID(public)
	key := Key{ID: hex.EncodeToString(id), Private: string(private), Public: string(encodePEM("PUBLIC KEY", public))}
	if purpose == ServiceAccount {
		return key, nil
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: fmt.Sprintf("%s-%s", purpose, key.ID[:8])},
		SubjectKeyId:          id,
		NotBefore:             now.Add(-Backdating),
		NotAfter:              now.Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	key.Public = string(encodePEM("CERTIFICATE", certificate))
	return key, err
}

// keyID names a public key in DER.
func keyID(public []byte) []byte {
	sum := sha256.Sum256(public)
	return sum[:20]
}

// newSigner gives a new key, and its PEM.
func newSigner(useRSA bool) (crypto.Signer, []byte, error) {
	if useRSA {
		signer, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return nil, nil, err
		}
		return signer, encodePEM("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(signer)), nil
	}
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(signer)
	return signer, encodePEM("EC PRIVATE KEY", der), err
}

func encodePEM(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// SecretName is the name under which a cluster's keys are stored. It holds the
// cluster's ID, so that a new cluster never overwrites the keys of an old one's snapshots.
func SecretName(clusterID string) string { return "keys-" + clusterID + ".json" }

// CurrentIDs lists the ID of the current key for each purpose, in the order of Purposes.
func (k *Keys) CurrentIDs() (ids []string) {
	for _, purpose := range Purposes() {
		ids = append(ids, k.Rings[purpose].Current.ID)
	}
	return ids
}
