package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"regexp"
	"strings"

	"keelson.dev/keelson/internal/input"
)

const (
	sumsName  = "SHA256SUMS"
	sumSuffix = ".sha256"
)

// taggedSum is the form that BSD's tools, openssl and `sha256sum --tag` write.
var taggedSum = regexp.MustCompile(`^SHA2?-?256 ?\((.+)\) ?= (\S+)$`)

// parseSums reads the output of sha256sum into digests by file name. A digest
// that stands alone has the empty name. Other lines are skipped, such as the
// PGP armour around runc's list.
func parseSums(text []byte) map[string]string {
	sums := map[string]string{}
	for line := range strings.Lines(string(input.Text(text))) {
		line = taggedSum.ReplaceAllString(strings.TrimSpace(line), "$2 $1")
		digest, name, _ := strings.Cut(strings.Replace(line, "\t", " ", 1), " ")
		if raw, err := hex.DecodeString(digest); err == nil && len(raw) == sha256.Size {
			name = strings.TrimPrefix(strings.TrimLeft(name, " *"), "./")
			sums[name] = strings.ToLower(digest)
		}
	}
	return sums
}

// soleSum reads a file with the digest of one file, whatever it calls that file.
func soleSum(text []byte, where string) (string, error) {
	if sums := parseSums(text); len(sums) == 1 {
		for _, digest := range sums {
			return digest, nil
		}
	}
	return "", fmt.Errorf("%w: %s does not hold exactly one SHA-256; write it again with sha256sum", ErrChecksum, where)
}

// listedSums reads a SHA256SUMS file. It may be empty, but an error page must not pass for that.
func listedSums(text []byte, where string) (map[string]string, error) {
	sums := parseSums(text)
	if len(sums) == 0 && strings.TrimSpace(string(text)) != "" {
		return nil, fmt.Errorf("%w: %s holds no SHA-256; write it again with sha256sum", ErrChecksum, where)
	}
	return sums, nil
}

// listedSum returns what a SHA256SUMS file says of name, or "" if it says nothing.
func listedSum(text []byte, where, name string) (string, error) {
	sums, err := listedSums(text, where)
	for listed := range sums {
		// Whoever listed the file under a path believes that it is checked.
		if sums[name] == "" && path.Base(listed) == name {
			return "", notInDirectory(where, listed)
		}
	}
	return sums[name], err
}

func notInDirectory(where, name string) error {
	return fmt.Errorf("%w: %s lists %q, which is not a file of that directory; run sha256sum inside the directory",
		ErrChecksum, where, name)
}

func mismatch(file, got, where, want string) error {
	return fmt.Errorf("%w: %s has SHA-256 %s, but %s says %s; replace the file with a good copy, "+
		"or correct the checksum", ErrChecksum, file, got, where, want)
}
