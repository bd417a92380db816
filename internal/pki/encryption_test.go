package pki_test

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
)

// A throwaway key of 32 bytes, and one of 16.
const longSecret, shortSecret = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=", "MDEyMzQ1Njc4OWFiY2RlZg=="

func encryptionFile(rules string) []byte {
	if rules == "" {
		return nil
	}
	rules = strings.NewReplacer("LONG", longSecret, "SHORT", shortSecret).Replace(rules)
	return []byte("{apiVersion: apiserver.config.k8s.io/v1, kind: EncryptionConfiguration, resources: [" + rules + "]}")
}

func foundEncrypting(rules string) pki.Found {
	found := foundWith(newForeignCA("ca", nil, nil).Pair)
	found.Encryption = encryptionFile(rules)
	return found
}

// ciphersOf names each cipher, and calls Keelson's own keys new.
func ciphersOf(keys *pki.Keys) string {
	var rules []string
	for _, rule := range keys.EncryptionRules() {
		text := rule.Resource
		for _, cipher := range rule.Ciphers {
			name := strings.TrimSuffix(string(cipher.Provider)+":"+cipher.Name, ":")
			isOwn := func(key pki.Key) bool { return key.ID == cipher.Name }
			if slices.ContainsFunc(keys.Rings[pki.Encryption].All(), isOwn) {
				name = "new"
			}
			text += " " + name
		}
		rules = append(rules, text)
	}
	return strings.Join(rules, "; ")
}

func TestTheOldWriterStaysUntilEveryServerReadsTheNewKey(t *testing.T) {
	const aescbc = "{aescbc: {keys: [{name: 2, secret: LONG}, {name: key1, secret: SHORT}]}}"
	for _, c := range []struct{ rules, inherited, introducing, switched string }{
		{"", "secrets identity", "secrets identity new", "secrets new identity"},
		{
			"{resources: [secrets], providers: [" + aescbc + ", {identity: {}}]}",
			"secrets aescbc:2 aescbc:key1 identity", "secrets aescbc:2 aescbc:key1 identity new",
			"secrets new aescbc:2 aescbc:key1 identity",
		},
		{
			"{resources: [configmaps], providers: [{secretbox: {keys: [{name: a, secret: LONG}]}, kms: null}]}",
			"secrets identity; configmaps secretbox:a", "secrets identity new; configmaps secretbox:a new",
			"secrets new identity; configmaps new secretbox:a",
		},
		{
			"{resources: [events], providers: [{identity: {}}]}, " +
				"{resources: ['*.*'], providers: [{aesgcm: {keys: [{name: a, secret: SHORT}]}}]}",
			"secrets aesgcm:a; events identity; *.* aesgcm:a",
			"secrets aesgcm:a new; events identity; *.* aesgcm:a new",
			"secrets new aesgcm:a; events identity; *.* new aesgcm:a",
		},
		{
			"{resources: [secrets], providers: [{identity: {}}]}, {resources: [secrets.], providers: [" + aescbc + "]}",
			"secrets identity aescbc:2 aescbc:key1", "secrets identity aescbc:2 aescbc:key1 new",
			"secrets new identity aescbc:2 aescbc:key1",
		},
	} {
		keys := inherit(foundEncrypting(c.rules))
		expect.Same(t, c.inherited, ciphersOf(keys))
		keys = expect.Must(keys.Rotate("finish", []pki.Purpose{pki.Encryption}, now))
		expect.Same(t, c.introducing, ciphersOf(keys))
		expect.Same(t, c.switched, ciphersOf(keys.Advance()))
		// An old snapshot is read for good.
		keys = keys.Advance().Advance()
		expect.Same(t, c.switched, ciphersOf(keys))
		keys = expect.Must(keys.Rotate("later", []pki.Purpose{pki.Encryption}, now)).Advance().Advance()
		expect.Same(t, strings.Count(c.switched, "new")*2, strings.Count(ciphersOf(keys), "new"))
		expect.Same(t, strings.ReplaceAll(c.switched, " new", ""), strings.ReplaceAll(ciphersOf(keys), " new", ""))
	}
}

func TestWhatARotationEncrypts(t *testing.T) {
	keys := inherit(foundEncrypting("{resources: [events, '*.apps'], providers: [{identity: {}}]}, " +
		"{resources: ['*.', jobs.batch], providers: [{aescbc: {keys: [{name: a, secret: LONG}]}}]}"))
	for resource, want := range map[string]bool{
		"secrets": true, "configmaps": true, "jobs.batch": true,
		"events": false, "deployments.apps": false, "cronjobs.batch": false,
	} {
		expect.Same(t, want, keys.Encrypts(schema.ParseGroupResource(resource)))
		expect.Same(t, resource == "secrets", newKeys().Encrypts(schema.ParseGroupResource(resource)))
	}
	expect.Same(t, true, slices.Contains(keys.Rings[pki.Encryption].Current.Secrets(), longSecret))
}

func TestEncryptionThatCannotBeRunIsRefusedWithoutQuotingAKey(t *testing.T) {
	for providers, want := range map[string]string{
		"{kms: {name: vault, endpoint: 'unix:///a'}}":       "KMS plugin",
		"{secretbox: {keys: [{name: a, secret: SHORT}]}}":   `the secretbox key "a" lacks`,
		"{aescbc: {keys: [{secret: LONG}]}}":                "lacks a name",
		"{aescbc: {keys: []}}":                              "has no keys",
		"{rot13: {keys: [{name: a, secret: LONG}]}}":        `"rot13" is unknown`,
		"{aescbc: {keys: LONG}}":                            "no EncryptionConfiguration",
		"{aescbc: {keys: [{name: a, secret: !!int LONG}]}}": "no EncryptionConfiguration",
		"": "secrets has no provider",
	} {
		_, err := pki.Inherit("cluster", foundEncrypting("{resources: [secrets], providers: ["+providers+"]}"), now)
		expect.Error(t, err, want)
		if err != nil && strings.Contains(err.Error(), longSecret[:8]) {
			t.Errorf("the error quotes a key: %v", err)
		}
	}
}

func TestSameEncryptionGoesByMeaning(t *testing.T) {
	const rule = "{resources: [secrets], providers: [{aescbc: {keys: [{name: a, secret: LONG}]}}]}"
	expect.Same(t, true, pki.SameEncryption(encryptionFile(rule), append(encryptionFile(rule), "\r\n# a"...)))
	expect.Same(t, true, pki.SameEncryption(nil, encryptionFile("{resources: [secrets], providers: [{identity: {}}]}")))
	expect.Same(t, false, pki.SameEncryption(nil, encryptionFile(rule)))
	expect.Same(t, false, pki.SameEncryption(nil, []byte{}))
	expect.Same(t, false,
		pki.SameEncryption(encryptionFile(rule), encryptionFile(strings.ReplaceAll(rule, "LONG", "SHORT"))))
}
