package loader

import (
	"encoding/json"
	"regexp"
	"strings"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/redact"
)

// secrets are the values that an error must not repeat.
type secrets []string

// shortestSecret keeps values such as "1" from blanking out half a message.
const shortestSecret = 4

// add notes each line of the texts, and the value of each KEY=VALUE.
func (s *secrets) add(texts ...string) {
	for _, text := range texts {
		for line := range strings.Lines(text) {
			_, value, _ := strings.Cut(line, "=")
			for _, part := range []string{line, value} {
				part = strings.Trim(part, " \t\r\n\"'")
				if len(part) >= shortestSecret {
					*s = append(*s, part)
				}
			}
		}
	}
}

// addManifests notes the data of any Secret in a file, which need not be a manifest.
func (s *secrets) addManifests(text []byte) {
	objects, _ := addon.Parse(text)
	for _, object := range objects {
		var secret struct{ Data, StringData map[string]json.RawMessage }
		if object.Kind != "Secret" || json.Unmarshal(object.Manifest, &secret) != nil {
			continue
		}
		for _, values := range []map[string]json.RawMessage{secret.Data, secret.StringData} {
			for _, raw := range values {
				var value string
				if json.Unmarshal(raw, &value) != nil {
					value = string(raw)
				}
				s.add(value)
			}
		}
	}
}

// dump matches where kustomize starts to print an object, a patch or a generator's input.
var dump = regexp.MustCompile(`(?s)(\{|map\[|\[patch:|\\n|\n|literal sources|invalid utf8 bytes).*`)

// pluginConfig matches a plugin's whole configuration, which kustomize prints ahead of the cause.
var pluginConfig = regexp.MustCompile("(?s) with config: `\n.*?\n`:")

// redact returns the error's text without any content of the files.
func (s secrets) redact(err error) string {
	text := pluginConfig.ReplaceAllString(strings.TrimSpace(err.Error()), ":")
	return redact.Values(dump.ReplaceAllString(text, "…"), s)
}
