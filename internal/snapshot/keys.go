package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
)

// seal returns nil when there are no keys, or nobody to encrypt them for.
func seal(keys []byte, recipients []age.Recipient) ([]byte, error) {
	if len(keys) == 0 || len(recipients) == 0 {
		return nil, nil
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, recipients...)
	if err == nil {
		_, err = w.Write(keys)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("encrypt the keys: %w; check the age recipients", err)
	}
	return sealed.Bytes(), nil
}

// unseal returns nil when no identity fits: the caller may have the keys already.
func unseal(sealed []byte, identities []age.Identity) ([]byte, error) {
	if len(sealed) == 0 || len(identities) == 0 {
		return nil, nil
	}
	var keys []byte
	r, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	if err == nil {
		keys, err = io.ReadAll(r)
	}
	if err != nil && !errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, fmt.Errorf("decrypt the keys: %w; check the age identities", err)
	}
	return keys, nil
}
