package pki

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// Provider is one of the API server's ways to store an object.
type Provider string

// The providers that Keelson can run. Its own keys are all for Secretbox.
const (
	Identity  Provider = "identity"
	AESCBC    Provider = "aescbc"
	AESGCM    Provider = "aesgcm"
	Secretbox Provider = "secretbox"
)

// Cipher is a provider with one key. Every stored object carries the names of both.
type Cipher struct {
	Provider Provider `json:"provider"`
	Name     string   `json:"name,omitempty"`
	// Secret is in base64.
	Secret string `json:"secret,omitempty"`
}

// Rule says how one resource is stored, or all of a wildcard that have no earlier rule.
type Rule struct {
	// Resource is as in an EncryptionConfiguration: secrets, deployments.apps, *.apps, *. or *.*.
	Resource string `json:"resource"`
	// Ciphers all read, and the first one writes.
	Ciphers []Cipher `json:"ciphers"`
}

const secretsResource = "secrets"

// exempt reports whether the old installer left the resource in the clear on purpose, as is usual for events.
func (r Rule) exempt() bool {
	return r.Resource != secretsResource && r.Ciphers[0].Provider == Identity
}

// ruleFor picks the rule as the API server does: by the name, or else by the group.
func ruleFor(rules []Rule, resource schema.GroupResource) (Rule, bool) {
	for _, name := range []string{resource.String(), "*." + resource.Group, "*.*"} {
		if i := slices.IndexFunc(rules, func(rule Rule) bool { return rule.Resource == name }); i >= 0 {
			return rules[i], true
		}
	}
	return Rule{}, false
}

// EncryptionRules is what the API servers are to run with, with the rule for Secrets first. The current key writes.
// Retired keys go on reading, so that an older snapshot can be restored.
func (k *Keys) EncryptionRules() []Rule {
	keys := k.Rings[Encryption].All()
	rules := []Rule{{Resource: secretsResource}}
	if i := slices.IndexFunc(keys, isInherited); i >= 0 {
		rules = slices.Clone(keys[i].Rules)
	}
	for i, rule := range rules {
		if rule.exempt() {
			continue
		}
		var ciphers []Cipher
		for _, key := range keys {
			if key.Inherited {
				ciphers = append(ciphers, rule.Ciphers...)
			} else {
				ciphers = append(ciphers, Cipher{Secretbox, key.ID, key.Private})
			}
		}
		rules[i].Ciphers = ciphers
	}
	return rules
}

// Encrypts reports whether a rotation gives the resource another key.
func (k *Keys) Encrypts(resource schema.GroupResource) bool {
	rule, found := ruleFor(k.EncryptionRules(), resource)
	return found && !rule.exempt()
}

// SameEncryption reports whether API servers with these two files, of which nil is none, store and read alike.
func SameEncryption(a, b []byte) bool {
	first, firstErr := parseEncryption(a)
	second, secondErr := parseEncryption(b)
	if firstErr != nil || secondErr != nil {
		return firstErr != nil && secondErr != nil && slices.Equal(a, b)
	}
	return reflect.DeepEqual(first, second)
}

type encryptionFile struct {
	Kind      string `json:"kind"`
	Resources []struct {
		Resources []string        `json:"resources"`
		Providers []providerEntry `json:"providers"`
	} `json:"resources"`
}

type providerEntry map[Provider]*struct {
	Keys []Cipher `json:"keys"`
}

func (e providerEntry) ciphers() (ciphers []Cipher, err error) {
	for _, provider := range slices.Sorted(maps.Keys(e)) {
		switch settings := e[provider]; {
		case settings == nil:
		case provider == "kms":
			return nil, errors.New("the API servers encrypt through a KMS plugin, which Keelson cannot run; " +
				"move to the secretbox provider, and write every object again, first")
		case provider == Identity:
			ciphers = append(ciphers, Cipher{Provider: Identity})
		default:
			for _, key := range settings.Keys {
				ciphers = append(ciphers, Cipher{provider, key.Name, key.Secret})
			}
		}
	}
	if len(ciphers) == 0 {
		return nil, errors.New("a provider has no keys")
	}
	return ciphers, nil
}

// parseEncryption gives each resource one rule. That for Secrets comes first, also if the file has none.
func parseEncryption(text []byte) ([]Rule, error) {
	var file encryptionFile
	// The decoder's own error could quote a secret.
	if text != nil && (yaml.Unmarshal(text, &file) != nil || !strings.HasPrefix(file.Kind, "EncryptionConfig") ||
		len(file.Resources) == 0) {
		return nil, errors.New("its file is no EncryptionConfiguration")
	}
	var rules []Rule
	for _, entry := range file.Resources {
		var ciphers []Cipher
		for _, provider := range entry.Providers {
			more, err := provider.ciphers()
			if err != nil {
				return nil, err
			}
			ciphers = append(ciphers, more...)
		}
		for _, resource := range entry.Resources {
			rules = addRule(rules, resource, ciphers)
		}
	}
	secrets := Rule{secretsResource, []Cipher{{Provider: Identity}}}
	if covering, found := ruleFor(rules, schema.GroupResource{Resource: secretsResource}); found {
		secrets.Ciphers = covering.Ciphers
	}
	rules = slices.DeleteFunc(rules, func(rule Rule) bool { return rule.Resource == secretsResource })
	rules = slices.Insert(rules, 0, secrets)
	return rules, checkRules(rules)
}

// addRule joins the ciphers of a resource that is listed twice, as the API server does.
func addRule(rules []Rule, resource string, ciphers []Cipher) []Rule {
	if resource != "*." {
		resource = strings.TrimSuffix(resource, ".")
	}
	i := slices.IndexFunc(rules, func(rule Rule) bool { return rule.Resource == resource })
	if i < 0 {
		return append(rules, Rule{resource, ciphers})
	}
	rules[i].Ciphers = slices.Concat(rules[i].Ciphers, ciphers)
	return rules
}

func checkRules(rules []Rule) error {
	if len(rules) == 0 || rules[0].Resource != secretsResource {
		return errors.New("it has no rule for Secrets")
	}
	for _, rule := range rules {
		if len(rule.Ciphers) == 0 {
			return fmt.Errorf("%s has no provider", rule.Resource)
		}
		for _, cipher := range rule.Ciphers {
			if err := cipher.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c Cipher) check() error {
	sizes := []int{16, 24, 32}
	switch c.Provider {
	case Identity:
		return nil
	case Secretbox:
		sizes = []int{32}
	case AESCBC, AESGCM:
	default:
		return fmt.Errorf("the provider %q is unknown", c.Provider)
	}
	secret, err := base64.StdEncoding.DecodeString(c.Secret)
	if c.Name == "" || err != nil || !slices.Contains(sizes, len(secret)) {
		return fmt.Errorf("the %s key %q lacks a name, or a secret of the right size in base64", c.Provider, c.Name)
	}
	return nil
}
