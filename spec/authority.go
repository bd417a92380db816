package spec

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
)

// AuthorityFault says why content is no bundle of CAs, and the remedy after a semicolon. Text may stand between
// the certificates.
func AuthorityFault(content []byte) string {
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
