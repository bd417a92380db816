package inherited

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// flagOf is a flag of one component.
type flagOf struct {
	component spec.ComponentName
	name      string
}

// authorityFlags name each CA's certificates. Installers keep the CA's key beside those.
var authorityFlags = map[pki.Purpose][]flagOf{
	pki.KubernetesCA: {{spec.ComponentAPIServer, "client-ca-file"}},
	pki.FrontProxyCA: {{spec.ComponentAPIServer, "requestheader-client-ca-file"}},
	pki.EtcdCA:       {{spec.ComponentEtcd, "trusted-ca-file"}, {spec.ComponentAPIServer, "etcd-cafile"}},
}

// otherKeyFlags name the rest of what is read of keys and certificates.
var otherKeyFlags = map[spec.ComponentName][]string{
	spec.ComponentAPIServer: {
		"service-account-key-file", "service-account-signing-key-file", "encryption-provider-config", "tls-cert-file",
	},
	spec.ComponentControllerManager: {"cluster-signing-key-file", "root-ca-file"},
	spec.ComponentEtcd:              {"peer-trusted-ca-file"},
}

// keyBeside turns ca.crt into ca.key, and ca.pem into ca-key.pem.
func keyBeside(certificate string) string {
	if base, found := strings.CutSuffix(certificate, ".pem"); found {
		return base + "-key.pem"
	}
	return strings.TrimSuffix(certificate, ".crt") + ".key"
}

func (h Host) keyFiles(name spec.ComponentName) (files []string) {
	flags := h.Components[name].Flags
	for _, purpose := range pki.Authorities() {
		for _, flag := range authorityFlags[purpose] {
			if flag.component == name {
				files = append(files, flags.Get(flag.name), keyBeside(flags.Get(flag.name)))
			}
		}
	}
	for _, flag := range otherKeyFlags[name] {
		files = append(files, flags.List(flag)...)
	}
	return files
}

// authority takes the first certificates and the first key that any host has.
func (i *Inspection) authority(purpose pki.Purpose) (pair pki.Pair) {
	for _, flag := range authorityFlags[purpose] {
		for _, host := range i.Running(flag.component) {
			file := host.Components[flag.component].Flags.Get(flag.name)
			if pair.Public == nil {
				pair.Public = host.Files[file]
			}
			if pair.Private == nil {
				pair.Private = host.Files[keyBeside(file)]
			}
			if pair.Private == nil && purpose == pki.KubernetesCA {
				pair.Private = host.File(spec.ComponentControllerManager, "cluster-signing-key-file")
			}
		}
	}
	return pair
}

// VerifyingKeys joins the files with which a host's API server checks tokens.
func (h Host) VerifyingKeys() (joined Content) {
	for _, file := range h.Components[spec.ComponentAPIServer].Flags.List("service-account-key-file") {
		joined = append(append(joined, h.Files[file]...), '\n')
	}
	return joined
}

// found gathers the keys from the hosts, unless they were given.
func (i *Inspection) found() (found pki.Found) {
	var server Host
	if servers := i.Running(spec.ComponentAPIServer); len(servers) > 0 {
		server = servers[0]
	}
	found.KubernetesCA = i.authority(pki.KubernetesCA)
	found.EtcdCA = i.authority(pki.EtcdCA)
	found.FrontProxyCA = i.authority(pki.FrontProxyCA)
	found.ServiceAccount.Public = server.VerifyingKeys()
	found.ServiceAccount.Private = server.File(spec.ComponentAPIServer, "service-account-signing-key-file")
	if i.GivenKeys != nil {
		// What is trusted stays the hosts' word, so keys that are old or another cluster's fit nothing.
		given := i.GivenKeys()
		found.KubernetesCA.Private, found.EtcdCA.Private = given.KubernetesCA.Private, given.EtcdCA.Private
		found.FrontProxyCA.Private = given.FrontProxyCA.Private
		found.ServiceAccount.Private = given.ServiceAccount.Private
	}
	found.Encryption = server.File(spec.ComponentAPIServer, "encryption-provider-config")
	return found
}

// Keys are the cluster's, as Keelson keeps them. The error says what keeps them from being adopted, and quotes none.
func (i *Inspection) Keys(clusterID string, now time.Time) (*pki.Keys, error) {
	return pki.Inherit(clusterID, i.found(), now)
}

// SigningKeys are Keys without the old encryption, which a look at the API and etcd can do without.
func (i *Inspection) SigningKeys(now time.Time) (*pki.Keys, error) {
	found := i.found()
	found.Encryption = nil
	return pki.Inherit("inspection", found, now)
}

// Certificates are those in a file. It has none if one is damaged.
func (c Content) Certificates() []*x509.Certificate {
	certificates, _ := cert.ParseCertsPEM(c)
	return certificates
}

// Fingerprints has the SHA-256 of each certificate in a file, sorted.
func (c Content) Fingerprints() (sums []string) {
	for _, certificate := range c.Certificates() {
		sums = append(sums, fmt.Sprintf("%x", sha256.Sum256(certificate.Raw)))
	}
	slices.Sort(sums)
	return slices.Compact(sums)
}

// ServedNames are the names and addresses in the certificate of a host's API server.
func (h Host) ServedNames() (names []string) {
	certificates := h.File(spec.ComponentAPIServer, "tls-cert-file").Certificates()
	if len(certificates) == 0 {
		return nil
	}
	for _, name := range certificates[0].DNSNames {
		names = append(names, strings.ToLower(name))
	}
	for _, address := range certificates[0].IPAddresses {
		names = append(names, address.String())
	}
	return names
}
