package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	sumsName  = "SHA256SUMS"
	sumSuffix = ".sha256"
)

// parseSums reads the output of sha256sum into digests by file name. A digest
// that stands alone has the empty name. Other lines are skipped, such as the
// PGP armour around runc's list.
func parseSums(text []byte) map[string]string {
	sums := map[string]string{}
	for line := range strings.Lines(string(text)) {
		digest, name, _ := strings.Cut(strings.TrimSpace(strings.Replace(line, "\t", " ", 1)), " ")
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

func mismatch(file, got, where, want string) error {
	return fmt.Errorf("%w: %s has SHA-256 %s, but %s says %s; replace the file with a good copy, or correct the checksum", ErrChecksum, file, got, where, want)
}
