package rke

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"strings"
	"time"
)

const (
	authority      = "kube-ca"
	frontAuthority = "kube-apiserver-requestheader-ca"
)

// pair is an entry of the state's bundle of certificates.
type pair struct {
	Certificate string `json:"certificatePEM"`
	Key         string `json:"keyPEM"`

	parsed *x509.Certificate
	signer *rsa.PrivateKey
}

type keys struct {
	bundle     map[string]pair
	encryption string
	failure    error
}

func newKeys(nodes []Node) (*keys, error) {
	k := &keys{bundle: map[string]pair{}, encryption: (rand.Text() + rand.Text())[:32]}
	for _, name := range []string{authority, frontAuthority} {
		// A CA that an old RKE made has no key ID, which Go now adds to any certificate that it knows for a CA's.
		isCA := pkix.Extension{
			Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Critical: true, Value: []byte{0x30, 3, 1, 1, 0xff},
		}
		k.issue(name, "", &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, SerialNumber: new(big.Int), KeyUsage: x509.KeyUsageCertSign,
			ExtraExtensions: []pkix.Extension{isCA},
		})
	}
	for name, subject := range map[string]pkix.Name{
		"kube-controller-manager":    {CommonName: "system:kube-controller-manager"},
		"kube-scheduler":             {CommonName: "system:kube-scheduler"},
		"kube-proxy":                 {CommonName: "system:kube-proxy"},
		"kube-node":                  {CommonName: "system:node", Organization: []string{"system:nodes"}},
		"kube-admin":                 {CommonName: "kube-admin", Organization: []string{"system:masters"}},
		"kube-service-account-token": {CommonName: "kube-service-account-token"},
	} {
		k.issue(name, authority,
			&x509.Certificate{Subject: subject, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	}
	k.issue("kube-apiserver-proxy-client", frontAuthority, serving("kube-apiserver-proxy-client", nil, nil))
	k.issue("kube-apiserver", authority, serving("kube-apiserver", nodes, func(n Node) bool { return n.ControlPlane }))
	for _, node := range nodes {
		if node.Etcd {
			k.issue("kube-etcd-"+node.Dashed(), authority,
				serving("kube-etcd", nodes, func(n Node) bool { return n.Etcd }))
		}
	}
	return k, k.failure
}

// serving names every Node that has the role.
func serving(name string, nodes []Node, hasRole func(Node) bool) *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{{127, 0, 0, 1}, {10, 43, 0, 1}},
		DNSNames: []string{
			"localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc",
			"kubernetes.default.svc.cluster.local",
		},
	}
	for _, node := range nodes {
		if hasRole(node) {
			template.DNSNames = append(template.DNSNames, node.Name)
			template.IPAddresses = append(template.IPAddresses, node.Address.AsSlice())
		}
	}
	return template
}

func (k *keys) issue(name, issuer string, template *x509.Certificate) {
	if k.failure != nil {
		return
	}
	var made pair
	if made.signer, k.failure = rsa.GenerateKey(rand.Reader, 2048); k.failure != nil {
		return
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Minute), time.Now().AddDate(10, 0, 0)
	template.KeyUsage |= x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature
	parent, found := k.bundle[issuer]
	if !found {
		parent = pair{parsed: template, signer: made.signer}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.parsed, made.signer.Public(), parent.signer)
	made.parsed, k.failure = x509.ParseCertificate(der)
	k.failure = errors.Join(err, k.failure)
	made.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	made.Key = string(pem.EncodeToMemory(
		&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(made.signer)}))
	k.bundle[name] = made
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (k *keys) encryptionConfig() string {
	return `{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": [{` +
		`"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "key-x7k2p", "secret": "` +
		encode(k.encryption) + `"}]}}, {"identity": {}}]}]}`
}

func (k *keys) state() string {
	type side struct {
		Bundle     map[string]pair `json:"certificatesBundle"`
		Encryption string          `json:"encryptionConfig"`
	}
	both := side{k.bundle, k.encryptionConfig()}
	// Strings always encode.
	text, _ := json.MarshalIndent(map[string]side{"desiredState": both, "currentState": both}, "", "  ")
	return string(text)
}

func kubeconfig(server, authority, user string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: local,
  clusters: [{name: local, cluster: {server: "https://%s:6443", %s}}],
  contexts: [{name: local, context: {cluster: local, user: local}}], users: [{name: local, user: {%s}}]}`,
		server, authority, user)
}

func (k *keys) admin(server netip.Addr) string {
	user := k.bundle["kube-admin"]
	return kubeconfig(server.String(), "certificate-authority-data: "+encode(k.bundle[authority].Certificate),
		"client-certificate-data: "+encode(user.Certificate)+", client-key-data: "+encode(user.Key))
}

// deploy is a script that gives a Node the files of its roles.
func (k *keys) deploy(node Node) string {
	const dir = "/etc/kubernetes/ssl/"
	var script strings.Builder
	put := func(name, text string) {
		fmt.Fprintf(&script, "install -D -m 600 /dev/stdin %s%s <<'END'\n%s\nEND\n", dir, name, text)
	}
	for name, files := range k.bundle {
		switch isEtcds := strings.HasPrefix(name, "kube-etcd-"); {
		case name == authority && !node.ControlPlane:
			put(name+".pem", files.Certificate)
		case name == "kube-node", name == "kube-proxy", isEtcds && node.Etcd,
			!isEtcds && name != "kube-admin" && node.ControlPlane:
			put(name+".pem", files.Certificate)
			put(name+"-key.pem", files.Key)
			put("kubecfg-"+name+".yaml", kubeconfig("127.0.0.1", "certificate-authority: "+dir+authority+".pem",
				"client-certificate: "+dir+name+".pem, client-key: "+dir+name+"-key.pem"))
		}
	}
	if node.ControlPlane {
		put("encryption.yaml", k.encryptionConfig())
	}
	return script.String()
}
