package pki_test

import (
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

func TestFormat2(t *testing.T) {
	stored := expect.Must(os.ReadFile("testdata/v2/keys.json"))
	keys := expect.Must(pki.Parse(stored))
	expect.OK(t, keys.Check())
	expect.Same(t, string(stored), string(keys.Encode()))
	expect.Same(t, "secrets new aescbc:key1 identity; events identity; *.* new aescbc:key1 identity", ciphersOf(keys))
	expect.Same(t, []string{longSecret, longSecret}, keys.Rings[pki.Encryption].Retired[0].Secrets())
	expect.Same(t, true, keys.Rings[pki.KubernetesCA].TrustsInherited())
	expect.Same(t, 2, strings.Count(string(keys.Rings[pki.KubernetesCA].Bundle()), "BEGIN CERTIFICATE"))
	issued := expect.Must(keys.Issue(serverLeaf(), now))
	expect.Same(t, "", keys.Renewal(serverLeaf(), expect.Must(facts.ParseCertificate(issued.Certificate)), now))
}

// An earlier release would drop what makes a key inherited, and so must refuse each file that has one.
func TestEveryPartWithAnInheritedKeyHasFormat2(t *testing.T) {
	keys := expect.Must(pki.Parse(expect.Must(os.ReadFile("testdata/v2/keys.json"))))
	for _, purpose := range pki.Purposes() {
		expect.Same(t, true, strings.HasPrefix(string(keys.Encode(purpose)), `{"formatVersion":2,`))
	}
}
