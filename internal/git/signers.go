package git

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	xssh "golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/ssh"
)

// allowedSigner is a line of the file that ssh-keygen(1) describes under ALLOWED SIGNERS.
type allowedSigner struct {
	principals, namespaces  string
	key                     xssh.PublicKey
	authority               bool
	validAfter, validBefore time.Time
}

var signerLine = regexp.MustCompile(`^("[^"]*"|\S+)\s+(.+)$`)

func parseAllowedSigners(text string) ([]allowedSigner, error) {
	var signers []allowedSigner
	for i, line := range strings.Split(string(input.Text([]byte(text))), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		signer, err := parseAllowedSigner(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		signers = append(signers, signer)
	}
	if len(signers) == 0 {
		return nil, errors.New("it holds no key; write a line `EMAIL KEYTYPE KEY` for each signer")
	}
	return signers, nil
}

func parseAllowedSigner(line string) (allowedSigner, error) {
	malformed := errors.New("write it as `EMAIL [OPTIONS] KEYTYPE KEY`")
	match := signerLine.FindStringSubmatch(line)
	if match == nil {
		return allowedSigner{}, malformed
	}
	key, _, options, _, err := xssh.ParseAuthorizedKey([]byte(match[2]))
	if err != nil {
		return allowedSigner{}, malformed
	}
	signer := allowedSigner{principals: strings.Trim(match[1], `"`), namespaces: "*", key: key}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		value = strings.Trim(value, `"`)
		switch strings.ToLower(name) {
		case "cert-authority":
			signer.authority = true
		case "namespaces":
			signer.namespaces = value
		case "valid-after":
			signer.validAfter, err = parseSignerTime(value)
		case "valid-before":
			signer.validBefore, err = parseSignerTime(value)
		default:
			err = fmt.Errorf("the option %q is unknown", name)
		}
		if err != nil {
			return allowedSigner{}, err
		}
	}
	return signer, nil
}

func parseSignerTime(text string) (time.Time, error) {
	zone := time.Local
	digits, utc := strings.CutSuffix(strings.ToUpper(text), "Z")
	if utc {
		zone = time.UTC
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if parsed, err := time.ParseInLocation(layout, digits, zone); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write YYYYMMDD[HHMM[SS]][Z]", text)
}

func (s allowedSigner) allows(key xssh.PublicKey, at time.Time) bool {
	if !matchesList(s.namespaces, gitNamespace) || at.Before(s.validAfter) ||
		(!s.validBefore.IsZero() && at.After(s.validBefore)) {
		return false
	}
	if !s.authority {
		return bytes.Equal(key.Marshal(), s.key.Marshal())
	}
	certificate, ok := key.(*xssh.Certificate)
	if !ok || certificate.CertType != xssh.UserCert ||
		!bytes.Equal(certificate.SignatureKey.Marshal(), s.key.Marshal()) {
		return false
	}
	checker := xssh.CertChecker{Clock: func() time.Time { return at }}
	return slices.ContainsFunc(certificate.ValidPrincipals, func(principal string) bool {
		return matchesList(s.principals, principal) && checker.CheckCert(principal, certificate) == nil
	})
}

func matchesList(patterns, text string) bool { return ssh.Matches(strings.Split(patterns, ","), text) }
