package statestore

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"

	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

const (
	// keyringFile stands among the secrets, so that it is replaced with them. No secret can have its name.
	keyringFile   = secretsDir + "/_keyring.json"
	keyringFormat = 1
	ageIntro      = "age-encryption.org/v1\n"
)

// keyring is the state's own age key, encrypted once for each reader. Secrets
// are encrypted to that key alone, so a run that knows of only one reader
// cannot write a secret that the others are shut out of.
type keyring struct {
	key *age.HybridIdentity
	// readers has the armoured key by the reader's name.
	readers map[string]string
}

type storedKeyring struct {
	header
	Readers map[string]string `json:"readers"`
}

func newKeyring(identities []age.Identity, recipients []age.Recipient) (*keyring, error) {
	if len(identities) == 0 {
		return nil, errNoIdentity
	}
	// A post-quantum key, so that it is never weaker than a reader's.
	key, err := age.GenerateHybridIdentity()
	if err != nil {
		return nil, err
	}
	if recipients, err = withOwnRecipients(recipients, identities); err != nil {
		return nil, err
	}
	ring := &keyring{key: key, readers: map[string]string{}}
	_, err = ring.admit(recipients)
	return ring, err
}

var errNoIdentity = fmt.Errorf("%w; give --age-identity, a key file such as `age-keygen` makes", state.ErrNoKey)

func openKeyring(file string, data []byte, identities []age.Identity) (*keyring, error) {
	if version, err := formatOf(data); err != nil {
		return nil, damaged(file, err)
	} else if version > keyringFormat {
		return nil, versioned.Newer(file, version, keyringFormat)
	}
	var stored storedKeyring
	if err := json.Unmarshal(data, &stored); err != nil || len(stored.Readers) == 0 {
		return nil, damaged(file, errors.New("it lists no readers"))
	}
	if len(identities) == 0 {
		return nil, errNoIdentity
	}
	failure := fmt.Errorf("%w, and not for the key that --age-identity names; give one of those that %s lists, "+
		"or have one of them add this one with --age-recipient", state.ErrNoKey, file)
	for _, name := range slices.Sorted(maps.Keys(stored.Readers)) {
		key, err := openEnvelope(stored.Readers[name], identities)
		if err == nil {
			return &keyring{key: key, readers: stored.Readers}, nil
		}
		if !errors.As(err, new(*age.NoIdentityMatchError)) {
			failure = damaged(file, fmt.Errorf("the entry of %s cannot be decrypted", name))
		}
	}
	return nil, failure
}

// openEnvelope decrypts one reader's copy of the state's key.
func openEnvelope(envelope string, identities []age.Identity) (*age.HybridIdentity, error) {
	text, err := decrypt(armor.NewReader(strings.NewReader(envelope)), identities...)
	if err != nil {
		return nil, err
	}
	return age.ParseHybridIdentity(strings.TrimSpace(string(text)))
}

// admit adds the recipients that are not readers yet, and reports whether there were any.
func (k *keyring) admit(recipients []age.Recipient) (added bool, err error) {
	for _, recipient := range recipients {
		name, err := readerName(recipient)
		if err != nil {
			return false, err
		}
		if k.readers[name] != "" {
			continue
		}
		var text bytes.Buffer
		armoured := armor.NewWriter(&text)
		if err := errors.Join(encrypt(armoured, []byte(k.key.String()+"\n"), recipient), armoured.Close()); err != nil {
			return false, err
		}
		k.readers[name], added = text.String(), true
	}
	return added, nil
}

// edit writes the keyring.
func (k *keyring) edit() edit {
	// Strings always encode.
	data, _ := json.MarshalIndent(storedKeyring{header{keyringFormat}, k.readers}, "", "  ")
	return edit{keyringFile, append(data, '\n')}
}

// seal gives a secret's stored form, which is never nil. Without a keyring, that is the plain one.
func (k *keyring) seal(secret []byte, also ...age.Recipient) ([]byte, error) {
	if k == nil {
		return append([]byte{}, secret...), nil
	}
	var sealed bytes.Buffer
	err := encrypt(&sealed, secret, append(also, k.key.Recipient())...)
	return sealed.Bytes(), err
}

func encrypt(to io.Writer, plain []byte, recipients ...age.Recipient) error {
	writer, err := age.Encrypt(to, recipients...)
	if err != nil {
		return fmt.Errorf("encrypt: %w", err)
	}
	_, err = writer.Write(plain)
	return errors.Join(err, writer.Close())
}

func decrypt(from io.Reader, identities ...age.Identity) ([]byte, error) {
	reader, err := age.Decrypt(from, identities...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

// withOwnRecipients adds the public key of each identity.
func withOwnRecipients(recipients []age.Recipient, identities []age.Identity) ([]age.Recipient, error) {
	recipients = slices.Clone(recipients)
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, identity.Recipient())
		case *age.HybridIdentity:
			recipients = append(recipients, identity.Recipient())
		case *agessh.Ed25519Identity:
			recipients = append(recipients, identity.Recipient())
		case *agessh.RSAIdentity:
			recipients = append(recipients, identity.Recipient())
		default:
			return nil, fmt.Errorf("the state cannot be encrypted for a %T; give an age or SSH key", identity)
		}
	}
	return recipients, nil
}

// readerName is the public key, or a digest of one that is long or not to be had.
func readerName(recipient age.Recipient) (string, error) {
	switch recipient := recipient.(type) {
	case *age.X25519Recipient:
		return recipient.String(), nil
	case *age.HybridRecipient:
		digest := sha256.Sum256([]byte(recipient.String()))
		return fmt.Sprintf("age1pq %x", digest[:8]), nil
	case *agessh.Ed25519Recipient, *agessh.RSARecipient:
		// What age encrypts to an SSH key starts with the key's type and the start of its fingerprint.
		stanzas, err := recipient.Wrap(make([]byte, 16))
		if err != nil {
			return "", err
		}
		return stanzas[0].Type + " " + stanzas[0].Args[0], nil
	}
	return "", fmt.Errorf("the state cannot be encrypted for a %T; give an age or SSH key", recipient)
}
