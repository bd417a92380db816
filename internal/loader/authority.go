package loader

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"

	"keelson.dev/keelson/spec"
)

// checkAuthorities looks at each registry's ca that could be read. Anyone on a host can read its copy there.
func checkAuthorities(label string, cluster *spec.Cluster, files map[string][]byte) (problems []error) {
	for _, registry := range cluster.Registries {
		content := files[registry.CA]
		if content == nil {
			continue
		}
		if fault := authorityFault(content); fault != "" {
			problems = append(problems, fmt.Errorf("%s: %s, the ca of the registry %s, %s",
				label, registry.CA, registry.Name, fault))
		}
	}
	return problems
}

// authorityFault allows text between the certificates, as bundles have it.
func authorityFault(content []byte) string {
	if bytes.Contains(content, []byte("PRIVATE KEY-----")) {
		return "holds a private key; keep only the certificates, and replace the key if it was committed"
	}
	const damaged = "holds a certificate that is cut short or damaged; export it again"
	blocks, usable := 0, 0
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		blocks++
		if block.Type != "CERTIFICATE" {
			return "holds something other than certificates; keep only the CERTIFICATE blocks"
		}
		// Public bundles have old certificates that Go refuses, and that containerd passes over.
		if _, err := asn1.Unmarshal(block.Bytes, &asn1.RawValue{}); err != nil {
			return damaged
		}
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			usable++
		}
	}
	switch {
	case bytes.HasPrefix(content, []byte("\ufeff-----")):
		return "starts with a byte-order mark, which hides its first certificate; save it without one"
	case bytes.Count(content, []byte("-----BEGIN ")) != blocks:
		return damaged
	case usable == 0:
		return "holds no certificate in PEM form; `openssl x509 -inform der` converts a binary one"
	}
	return ""
}
