package importer

import (
	"regexp"
	"strings"

	"keelson.dev/keelson/spec/internal/document"
	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

const secretWords = `passw(or)?d|passphrase|secret|token|credential|(api|access|private|client|license|encryption)[-_.]?key|\bpass\b|\bpwd\b`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords)
	// secretText finds a PEM block, a login or a query in a URL, a web token, and NAME=VALUE under a secret's name.
	secretText = regexp.MustCompile(`(?i)-----BEGIN|:.*@|://.*[?#]|\beyJ[-\w]+\.|\bbearer\s|(` + secretWords + `)[-\w]*["']?\s*[=:]`)
	// featureSwitch is no secret, even as in LegacyServiceAccountTokenCleanUp=true.
	featureSwitch = regexp.MustCompile(`(?i)\w+=(true|false)\b`)
	durationText  = regexp.MustCompile(`^(\d+(ms|[smh]))+$`)
)

// mayBeSecret judges free text, such as a flag or a label. It errs towards yes, since what it holds back is listed.
func mayBeSecret(name, value string) bool {
	if _, isBool := document.ParseBool(value); isBool || value == "" || durationText.MatchString(value) {
		return false
	}
	return secretName.MatchString(strings.ReplaceAll(name, "_", "-")) || secretText.MatchString(featureSwitch.ReplaceAllString(value, ""))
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

// fromEnv stands in for a secret of the source.
func fromEnv(secret *source.Value, name string) *draft.Node {
	variable := "KEELSON_SECRET_" + name
	secret.Note(NotCarried, "put it in the variable "+variable)
	return draft.Map(secret).Set("fromEnv", draft.Text(variable, nil))
}
