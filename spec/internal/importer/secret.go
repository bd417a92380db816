package importer

import (
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/spec/internal/document"
	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// sign is a pattern in any letter case, with a word that each of its matches holds.
// Looking for the word first is far faster than matching.
type sign struct {
	word    string
	pattern *regexp.Regexp
}

func signOf(word, pattern string) sign { return sign{word, regexp.MustCompile(`(?i)` + pattern)} }

func secretWords(followedBy string) []sign {
	word := func(word, pattern string) sign { return signOf(word, "("+pattern+")"+followedBy) }
	return []sign{
		word("pass", `passw(or)?d|passphrase|\bpass\b`), word("pwd", `\bpwd\b`),
		word("secret", "secret"), word("token", "token"), word("credential", "credential"),
		word("key", `(api|access|private|client|license|encryption)[-_.]?key`),
	}
}

var (
	secretName = secretWords("")
	// secretText finds NAME=VALUE under a secret's name, a PEM block, a login or a query in a URL, and a web token.
	secretText = append(secretWords(`[-\w]*["']?\s*[=:]`),
		signOf("-----begin", "-----begin"), signOf("@", `:.*@`), signOf("://", `://.*[?#]`),
		signOf("eyj", `\beyJ[-\w]+\.`), signOf("bearer", `\bbearer\s`))
	// featureSwitch is no secret, even as in LegacyServiceAccountTokenCleanUp=true.
	featureSwitch = regexp.MustCompile(`(?i)\w+=(true|false)\b`)
	durationText  = regexp.MustCompile(`^(\d+(ms|[smh]))+$`)
)

func shows(text string, signs []sign) bool {
	lower := strings.ToLower(text)
	return slices.ContainsFunc(signs, func(s sign) bool {
		return strings.Contains(lower, s.word) && s.pattern.MatchString(text)
	})
}

func withoutSwitches(text string) string {
	if lower := strings.ToLower(text); !strings.Contains(lower, "=true") && !strings.Contains(lower, "=false") {
		return text
	}
	return featureSwitch.ReplaceAllString(text, "")
}

// mayBeSecret judges free text, such as a flag or a label. It errs towards yes, since what it holds back is listed.
func mayBeSecret(name, value string) bool {
	if _, isBool := document.ParseBool(value); isBool || value == "" || durationText.MatchString(value) {
		return false
	}
	return shows(strings.ReplaceAll(name, "_", "-"), secretName) || shows(withoutSwitches(value), secretText)
}

func withhold(value *source.Value) {
	value.Note(NotCarried+", since it may hold a secret", "copy it yourself if it is fit for git")
}

// freeText reads a value of which the cluster file would take any text.
func freeText(given *source.Value) string {
	if mayBeSecret("", given.Text()) {
		withhold(given)
		return ""
	}
	return given.Text()
}

const secretPrefix = "KEELSON_SECRET_"

// fromEnv stands in for a secret of the source.
func fromEnv(secret *source.Value, name string) *draft.Node {
	variable := secretPrefix + name
	secret.Note(NotCarried, "put it in the environment variable "+variable)
	return draft.Map(secret).Set("fromEnv", draft.Text(variable, nil))
}
