package git

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/go-git/go-git/v5/plumbing"

	"keelson.dev/keelson/internal/input"
)

// trust names the files that say whose commits count.
type trust struct{ allowedSigners, gpgKeyring string }

type trustedKeys struct {
	ssh []allowedSigner
	pgp openpgp.EntityList
}

// Verify checks the commit's signature, if keys were configured. Every refusal
// matches ErrSignature. The key files are read each time, so that taking a key
// out needs no restart.
func (s *Source) Verify(commit *Commit) error {
	if s.trust == (trust{}) {
		return nil
	}
	keys, err := s.trust.load()
	if err == nil {
		err = keys.verify(commit)
	}
	if err != nil {
		return fmt.Errorf("commit %.12s is %w: %w", commit.Hash, ErrSignature, err)
	}
	return nil
}

func (k trustedKeys) verify(commit *Commit) error {
	signature := commit.object.PGPSignature
	if signature == "" {
		return errors.New("it has no signature; push a commit made with `git commit -S`")
	}
	payload, err := signedPart(commit)
	if err != nil {
		return err
	}
	switch {
	case strings.Count(signature, "-----BEGIN ") != 1:
		return errors.New("it does not have exactly one signature; sign it again")
	case strings.HasPrefix(signature, "-----BEGIN SSH SIGNATURE-----"):
		return verifySSH(k.ssh, payload, signature, commit.Time)
	case strings.HasPrefix(signature, "-----BEGIN PGP SIGNATURE-----"):
		return verifyPGP(k.pgp, payload, signature)
	}
	return errors.New("its signature is neither SSH nor OpenPGP; sign it with one of those")
}

func signedPart(commit *Commit) ([]byte, error) {
	encoded := &plumbing.MemoryObject{}
	if err := commit.object.EncodeWithoutSignature(encoded); err != nil {
		return nil, err
	}
	return contentOf(encoded)
}

func verifyPGP(keyring openpgp.EntityList, payload []byte, signature string) error {
	_, err := openpgp.CheckArmoredDetachedSignature(keyring, bytes.NewReader(payload),
		strings.NewReader(signature), nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return errors.New("its OpenPGP key is not in --gpg-keyring; sign with a key that is, or add this one")
	}
	if err != nil {
		return fmt.Errorf("its OpenPGP signature does not hold: %w; sign it again with a valid key", err)
	}
	return nil
}

func (t trust) load() (trustedKeys, error) {
	var keys trustedKeys
	if t.allowedSigners != "" {
		data, err := input.ReadFile(t.allowedSigners, input.Small)
		if err == nil {
			keys.ssh, err = parseAllowedSigners(string(data))
		}
		if err != nil {
			return trustedKeys{}, fmt.Errorf("read the allowed signers %s: %w", t.allowedSigners, err)
		}
	}
	if t.gpgKeyring != "" {
		data, err := input.ReadFile(t.gpgKeyring, input.Large)
		if err == nil {
			keys.pgp, err = parseKeyring(data)
		}
		if err != nil {
			return trustedKeys{}, fmt.Errorf("read the keyring %s: %w; write it with `gpg --export`", t.gpgKeyring, err)
		}
	}
	return keys, nil
}

// parseKeyring takes a binary export, or any number of armoured ones in a row.
func parseKeyring(data []byte) (keyring openpgp.EntityList, err error) {
	const header = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	blocks := strings.Split(string(data), header)[1:]
	if len(blocks) == 0 {
		keyring, err = openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	for _, block := range blocks {
		keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(header + block))
		if err != nil {
			return nil, err
		}
		keyring = append(keyring, keys...)
	}
	if err == nil && len(keyring) == 0 {
		err = errors.New("it holds no key")
	}
	return keyring, err
}

// checkOutside refuses key files that a commit to a checkout could change.
func (t trust) checkOutside(repository string) error {
	for _, file := range []string{t.allowedSigners, t.gpgKeyring} {
		if file != "" && (liesIn(repository, file) || liesIn(repository, withoutLinks(file))) {
			return fmt.Errorf(
				"%s lies in the repository, so whoever can commit could add a key to it; keep it elsewhere", file)
		}
	}
	return nil
}

func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func liesIn(dir, file string) bool {
	outer, dirErr := os.Stat(dir)
	path, fileErr := filepath.Abs(file)
	for dirErr == nil && fileErr == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && os.SameFile(outer, info) {
			return true
		}
	}
	return false
}
