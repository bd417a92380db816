package statestore

import (
	"path/filepath"
)

// ignoreFile stands among the secrets, so that it is set aside with them. No secret can have its name.
const ignoreFile = secretsDir + "/.gitignore"

// ignoreEdits keep `git add` from taking the plain keys of a directory that stands in a checkout.
func (s *Store) ignoreEdits(ring *keyring) []edit {
	if ring != nil || s.Branch() != "" {
		return nil
	}
	for dir := s.String(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			return []edit{{ignoreFile, []byte("# These are the cluster's keys, and they are not encrypted.\n*\n")}}
		}
	}
	return nil
}
