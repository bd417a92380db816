package statestore

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/armor"
)

// Readers are those for whom a file outside the state is encrypted.
type Readers struct {
	Recipients []age.Recipient
	// Envelopes hold the state's own key, which is among the recipients, encrypted for each of the state's
	// readers. The state does not know the public key of every reader, so these must go with the file.
	Envelopes []string
}

// Readers gives the store's recipients and identities, and the readers of its secrets if they are encrypted.
func (s *Store) Readers() (Readers, error) {
	recipients := slices.Clone(s.recipients)
	for _, identity := range s.identities {
		own, err := recipientOf(identity)
		if err != nil {
			return Readers{}, err
		}
		recipients = append(recipients, own)
	}
	if err := s.backend.refresh(); err != nil {
		return Readers{}, err
	}
	ring, err := s.keyring()
	if err != nil {
		return Readers{}, err
	}
	var readers Readers
	if ring != nil {
		recipients = append(recipients, ring.key.Recipient())
		for _, name := range slices.Sorted(maps.Keys(ring.readers)) {
			readers.Envelopes = append(readers.Envelopes, ring.readers[name])
			// Where the name is the public key, its holder can also decrypt the file with age alone.
			if recipient, err := age.ParseX25519Recipient(name); err == nil {
				recipients = append(recipients, recipient)
			}
		}
	}
	for _, recipient := range recipients {
		readers.Recipients = append(readers.Recipients, unlabelled{recipient})
	}
	return readers, nil
}

// unlabelled hides the label by which age refuses to mix post-quantum keys with others. Each reader must be able to
// read.
type unlabelled struct{ age.Recipient }

// OpenEnvelopes returns the identities, with the keys that they find in the envelopes.
func OpenEnvelopes(envelopes []string, identities []age.Identity) []age.Identity {
	opened := slices.Clone(identities)
	for _, envelope := range envelopes {
		text, err := decrypt(armor.NewReader(strings.NewReader(envelope)), identities...)
		if err != nil {
			continue // it is another reader's
		}
		if key, err := age.ParseHybridIdentity(string(bytes.TrimSpace(text))); err == nil {
			opened = append(opened, key)
		}
	}
	return opened
}
