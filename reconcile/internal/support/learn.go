package support

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// secretVariables are Keelson's own, beside those that a cluster file reads.
var secretVariables = []string{
	"KEELSON_GIT_TOKEN", "KEELSON_SSH_PASSPHRASE", "KEELSON_SUDO_PASSWORD", "KEELSON_WEBHOOK_SECRET",
	"KEELSON_PAGE_TOKEN", "KEELSON_NOTIFY",
}

// AddEnvironment learns the secrets among NAME=VALUE pairs, and the logins in any URL there, such as a proxy's.
func (s *Secrets) AddEnvironment(pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, spec.SecretPrefix) || slices.Contains(secretVariables, name) {
			s.Add(value)
		}
		s.AddLikely(assignedIn(value)...)
	}
}

// variable is a line of an environment file of Keelson's, and escape a character that is quoted there.
var (
	variable = regexp.MustCompile(`(?ms)^\w+="((?:[^"\\]|\\.)*)"$`)
	escape   = regexp.MustCompile(`(?s)\\(.)`)
)

// AddFile learns a file that is secret as a whole, and each value if it holds variables.
func (s *Secrets) AddFile(content string) {
	s.Add(content)
	for _, found := range variable.FindAllStringSubmatch(content, -1) {
		s.Add(escape.ReplaceAllString(found[1], "$1"))
	}
}

// AddKeys learns the cluster's private keys, also those that are no longer in use.
func (s *Secrets) AddKeys(keys *pki.Keys) {
	for _, ring := range keys.Rings {
		for _, key := range ring.All() {
			s.Add(key.Secrets()...)
		}
	}
}

// AddCommit learns what was encrypted in a commit, its Secrets, and the secrets among its files and charts' values.
func (s *Secrets) AddCommit(commit *bundle.Bundle) {
	s.Add(commit.Decrypted...)
	for name, content := range commit.Files {
		if commit.Encrypted[name] != "" {
			s.Add(string(content))
		}
		s.AddLikely(assignedIn(string(content))...)
	}
	for _, hook := range commit.Spec.Hooks {
		s.AddLikely(assignedIn(hook.Run)...)
	}
	for _, chart := range commit.Charts {
		if values, err := treeOf(chart.Values); err == nil {
			s.blank(values)
		}
	}
	for _, object := range commit.Objects {
		var secret struct{ Data, StringData map[string]string }
		if !object.Is("", "Secret") || json.Unmarshal(object.Manifest, &secret) != nil {
			continue
		}
		for _, encoded := range secret.Data {
			// What is not base64 is masked as it stands.
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			s.AddLikely(encoded, string(decoded))
		}
		for _, plain := range secret.StringData {
			s.AddLikely(plain)
		}
	}
}
