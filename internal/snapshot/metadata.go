package snapshot

import (
	"encoding/json"
	"fmt"

	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/versioned"
)

const formatVersion = 2

// metadata is NAME.json. It holds no name, so that users can rename the files.
type metadata struct {
	FormatVersion int `json:"formatVersion"`
	Description
	// KeysChecksum shows damage to the encrypted keys without an identity.
	KeysChecksum string `json:"keysChecksum,omitempty"`
	// Envelopes are those of the state's readers when it was encrypted.
	Envelopes []string `json:"envelopes,omitempty"`
	// Sealed is set beside a .db.age file.
	Sealed *sealedData `json:"sealed,omitempty"`
}

// sealedData is what can be known of encrypted data without an identity.
type sealedData struct {
	// Size is that of the plain snapshot, and Checksum the SHA-256 of the encrypted file.
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
}

// Encode gives the content of NAME.json, for a copy that carries no keys.
func (d Description) Encode() ([]byte, error) { return metadata{Description: d}.encode() }

// ParseDescription reads NAME.json. It fails with ErrDamaged or versioned.ErrNewer.
func ParseDescription(data []byte) (Description, error) {
	m, err := decodeMetadata(data)
	return m.Description, err
}

func (m metadata) encode() ([]byte, error) {
	m.FormatVersion = formatVersion
	data, err := json.MarshalIndent(m, "", "  ")
	return append(data, '\n'), err
}

func decodeMetadata(data []byte) (metadata, error) {
	data = input.Text(data)
	if err := versioned.Check("it", data, formatVersion); err != nil {
		return metadata{}, err
	}
	var m metadata
	switch err := json.Unmarshal(data, &m); {
	case err != nil:
		return metadata{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	case m.FormatVersion < 1 || m.Time.IsZero() || m.Checksum == "":
		return metadata{}, fmt.Errorf("%w: it lacks formatVersion, time or checksum", ErrDamaged)
	}
	m.Time = m.Time.UTC()
	return m, nil
}

// record is one snapshot in one place. Without a metadata file, it has the
// time of the .db file, and no checksum until it is verified.
type record struct {
	file
	metadata
}

func (r record) info(places ...string) Info {
	return Info{Name: r.name, Size: r.size, Description: r.Description, CarriesKeys: r.carriesKeys(), Places: places}
}

// inDirectory is the record of its plain copy.
func (r record) inDirectory() record {
	r.stem = r.name
	r.sealed = false
	r.Sealed = nil
	return r
}

func (r record) carriesKeys() bool { return r.KeysChecksum != "" }

// differs reports whether two records are known to hold different data.
func (r record) differs(other record) bool { return r.info().differs(other.info()) }

func (i Info) differs(other Info) bool {
	if i.Checksum != "" && other.Checksum != "" {
		return i.Checksum != other.Checksum
	}
	return i.Size != other.Size
}

type sidecar struct {
	name string
	data []byte
}

// sidecars are the files beside the .db file. A copy of a bare snapshot gets
// metadata too: otherwise it would pass for new, and outlive newer ones in Prune.
func (r record) sidecars(sealed []byte) ([]sidecar, error) {
	encoded, err := r.encode()
	sidecars := []sidecar{{r.stem + metadataSuffix, encoded}}
	if r.carriesKeys() {
		sidecars = append(sidecars, sidecar{r.stem + keysSuffix, sealed})
	}
	return sidecars, err
}
