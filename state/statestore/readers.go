package statestore

import (
	"maps"
	"slices"

	"filippo.io/age"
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
	recipients, err := withOwnRecipients(s.recipients, s.identities)
	if err != nil {
		return Readers{}, err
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
		// One that does not open is another reader's.
		if key, err := openEnvelope(envelope, identities); err == nil {
			opened = append(opened, key)
		}
	}
	return opened
}
