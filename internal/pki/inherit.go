package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Found is the keys of a cluster that another installer made, as its files have them.
type Found struct {
	KubernetesCA, EtcdCA, FrontProxyCA, ServiceAccount Pair
	// Encryption is the API servers' EncryptionConfiguration, or nil if they have none.
	Encryption []byte
}

// Pair is a private key, and all that is trusted beside it, in PEM.
type Pair struct {
	// Public has a CA's certificates in any order. For tokens, it has keys in any form that the API server reads.
	Public, Private []byte
}

// Inherit makes another installer's keys a cluster's own. It joins the errors of all that cannot serve, and
// none of those quotes a secret.
func Inherit(clusterID string, found Found, now time.Time) (*Keys, error) {
	keys := &Keys{ClusterID: clusterID, Generation: 1, Rings: map[Purpose]Ring{}}
	var faults []error
	for _, purpose := range Purposes() {
		key, err := found.key(purpose, now)
		if err != nil {
			faults = append(faults, fmt.Errorf("the %s key cannot be taken over: %w", purpose, err))
		}
		key.Inherited = true
		keys.Rings[purpose] = Ring{Current: key}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return keys, nil
}

func (f Found) key(purpose Purpose, now time.Time) (Key, error) {
	switch purpose {
	case KubernetesCA:
		return f.KubernetesCA.authority(now)
	case EtcdCA:
		return f.EtcdCA.authority(now)
	case FrontProxyCA:
		return f.FrontProxyCA.authority(now)
	case ServiceAccount:
		return f.ServiceAccount.tokenKey()
	default:
		rules, err := parseEncryption(f.Encryption)
		// A cluster inherits only once, so this tells the key from its others.
		return Key{ID: "inherited", Rules: rules}, err
	}
}

// signer gives the private key, also as a PEM block with nothing around it, and its public half in DER.
func (p Pair) signer() (private, public []byte, err error) {
	for block, rest := pem.Decode(p.Private); block != nil; block, rest = pem.Decode(rest) {
		if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
			continue
		}
		if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
			return nil, nil, errors.New("its private key has a passphrase; put a copy without one in its place")
		}
		private = encodePEM(block.Type, block.Bytes)
		parsed, _ := keyutil.ParsePrivateKeyPEM(private)
		signer, ok := parsed.(crypto.Signer)
		if !ok {
			return nil, nil, errors.New("its private key is damaged; put a good copy in its place")
		}
		public, err = x509.MarshalPKIXPublicKey(signer.Public())
		return private, public, err
	}
	return nil, nil, errors.New("there is no private key, and Keelson must sign with it; put it beside its " +
		"certificate or public key")
}

func (p Pair) authority(now time.Time) (Key, error) {
	certificates, err := cert.ParseCertsPEM(p.Public)
	if err != nil {
		return Key{}, fmt.Errorf("its certificate is missing or damaged (%w)", err)
	}
	private, public, err := p.signer()
	if err != nil {
		return Key{}, err
	}
	// A CA that was renewed with its old key may stand there twice.
	var own *x509.Certificate
	for _, certificate := range certificates {
		fits := bytes.Equal(certificate.RawSubjectPublicKeyInfo, public)
		if fits && (own == nil || certificate.NotAfter.After(own.NotAfter)) {
			own = certificate
		}
	}
	switch {
	case own == nil:
		return Key{}, errors.New("its private key belongs to none of its certificates; put the right one in its place")
	case !now.Before(own.NotAfter):
		return Key{}, fmt.Errorf("its certificate expired on %s; renew it first", own.NotAfter.Format(time.RFC3339))
	}
	id := own.SubjectKeyId
	if len(id) == 0 {
		id = keyID(public)
	}
	trusted := [][]byte{own.Raw}
	for _, certificate := range certificates {
		trusted = append(trusted, certificate.Raw)
	}
	key := Key{ID: hex.EncodeToString(id), Public: encodeEach("CERTIFICATE", trusted), Private: string(private)}
	return key, key.tryIssuing(own, now)
}

// tryIssuing finds a certificate that is no CA's, or whose constraints on names and uses shut Keelson's leaves out.
func (k Key) tryIssuing(own *x509.Certificate, now time.Time) error {
	// The host that made the CA may have a clock that is ahead of this one.
	if own.NotBefore.After(now) && own.NotBefore.Before(now.Add(Backdating)) {
		now = own.NotBefore
	}
	trial := &Keys{Rings: map[Purpose]Ring{KubernetesCA: {Current: k}}}
	config, err := trial.ClientTLS(Leaf{
		Authority: KubernetesCA, CommonName: "keelson", Names: []string{"127.0.0.1", "localhost"}, Client: true,
		Lifetime: time.Hour,
	}, now)
	if err != nil {
		return err
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth} {
		_, err := config.Certificates[0].Leaf.Verify(x509.VerifyOptions{
			Roots: config.RootCAs, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{usage},
		})
		if err != nil {
			return fmt.Errorf("a certificate for localhost that it signs is not valid (%w); "+
				"move the cluster to a CA without constraints first", err)
		}
	}
	return nil
}

func (p Pair) tokenKey() (Key, error) {
	private, public, err := p.signer()
	if err != nil {
		return Key{}, err
	}
	// The file may be the private key itself, so only public halves are kept.
	others, err := keyutil.ParsePublicKeysPEM(p.Public)
	if err != nil {
		return Key{}, errors.New("the keys that verify tokens are missing or damaged")
	}
	trusted := [][]byte{public}
	for _, other := range others {
		der, err := x509.MarshalPKIXPublicKey(other)
		if err != nil {
			return Key{}, err
		}
		trusted = append(trusted, der)
	}
	return Key{
		ID: hex.EncodeToString(keyID(public)), Public: encodeEach("PUBLIC KEY", trusted), Private: string(private),
	}, nil
}

// encodeEach leaves out repeats.
func encodeEach(kind string, blocks [][]byte) string {
	var text []byte
	for i, der := range blocks {
		if !slices.ContainsFunc(blocks[:i], func(earlier []byte) bool { return bytes.Equal(earlier, der) }) {
			text = append(text, encodePEM(kind, der)...)
		}
	}
	return string(text)
}

// ToReplace lists the inherited keys that are to be rotated once no old server is left: that of encryption, and
// each CA that is the cluster's too, which lets every kubelet into etcd. One whose rotation has begun is left out.
func (k *Keys) ToReplace() []Purpose {
	return slices.DeleteFunc([]Purpose{EtcdCA, FrontProxyCA, Encryption}, func(purpose Purpose) bool {
		ring := k.Rings[purpose]
		unfit := purpose == Encryption || ring.Current.ID == k.Rings[KubernetesCA].Current.ID
		return !unfit || !ring.Current.Inherited || ring.Stage() != Settled
	})
}

// Holds reports whether what was found is still the key that was inherited for this purpose.
func (k *Keys) Holds(purpose Purpose, found Found, now time.Time) bool {
	key, err := found.key(purpose, now)
	key.Inherited = true
	// Keys always encode, and in what is stored an empty list and none are alike.
	is, _ := json.Marshal(key)
	was, _ := json.Marshal(k.Rings[purpose].Current)
	return err == nil && bytes.Equal(is, was)
}
