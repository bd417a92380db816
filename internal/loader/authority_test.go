package loader

import (
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

func TestARegistrysCAHoldsCertificatesAlone(t *testing.T) {
	keys := expect.Must(pki.New("test", time.Now()))
	ca := keys.Rings[pki.EtcdCA].Current
	block, _ := pem.Decode([]byte(ca.Public))
	short := pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes[:100]})
	for name, c := range map[string]struct{ content, fault string }{
		"one": {ca.Public, ""},
		"a bundle": {
			"# Ours\n" + ca.Public + "\nTheirs\n======\n" + keys.Rings[pki.KubernetesCA].Current.Public, "",
		},
		"CRLF":            {strings.ReplaceAll(ca.Public, "\n", "\r\n"), ""},
		"empty":           {"", "no certificate"},
		"a sign-in page":  {"<html>", "no certificate"},
		"DER":             {string(block.Bytes), "no certificate"},
		"with its key":    {ca.Public + ca.Private, "private key"},
		"the key":         {ca.Private, "private key"},
		"a public key":    {keys.Rings[pki.ServiceAccount].Current.Public, "other than certificates"},
		"cut short":       {ca.Public + ca.Public[:200], "cut short"},
		"lines lost":      {ca.Public + string(short), "cut short"},
		"byte-order mark": {"\ufeff" + ca.Public, "byte-order mark"},
	} {
		got := spec.AuthorityFault([]byte(c.content))
		if (got == "") != (c.fault == "") || !strings.Contains(got, c.fault) {
			t.Errorf("%s: got %q, want %q", name, got, c.fault)
		}
	}
}
