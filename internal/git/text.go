package git

import (
	"errors"
	"strings"
	"unicode"

	"keelson.dev/keelson/internal/redact"
	"keelson.dev/keelson/internal/ssh"
)

// printable puts text that others wrote on one line, with nothing in it that a
// terminal would act on.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}

// redactedError is an error whose text has had the credentials taken out.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// withoutSecrets also bounds the text, since go-git quotes a server's whole error page.
func withoutSecrets(err error, secrets []string) error {
	const limit = 800
	text := printable(redact.Values(err.Error(), secrets))
	// The remedy for a host key is its line for known_hosts, which is of use only in whole.
	if len(text) > limit && !errors.Is(err, ssh.ErrHostKey) {
		// The remedy stands at the end.
		text = strings.ToValidUTF8(text[:limit/2]+" … "+text[len(text)-limit/2:], "")
	}
	return &redactedError{text, err}
}
