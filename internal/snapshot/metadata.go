package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"keelson.dev/keelson/spec"
)

const formatVersion = 1

// metadata is NAME.json. It holds no name, so that users can rename the files.
type metadata struct {
	FormatVersion int          `json:"formatVersion"`
	Time          time.Time    `json:"time"`
	ClusterID     string       `json:"clusterID,omitempty"`
	ClusterName   string       `json:"clusterName,omitempty"`
	Etcd          spec.Version `json:"etcd,omitzero"`
	Kubernetes    spec.Version `json:"kubernetes,omitzero"`
	KeyIDs        []string     `json:"keyIDs,omitempty"`
	// Checksum is the SHA-256 that ends the .db file. It ties the two together.
	Checksum string `json:"checksum"`
	// KeysChecksum shows damage to the encrypted keys without an identity.
	KeysChecksum string `json:"keysChecksum,omitempty"`
}

func (m metadata) encode() ([]byte, error) {
	m.FormatVersion = formatVersion
	data, err := json.MarshalIndent(m, "", "  ")
	return append(data, '\n'), err
}

func decodeMetadata(data []byte) (metadata, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// The version is read alone first: a newer format may change any other field.
	var head struct {
		FormatVersion int `json:"formatVersion"`
	}
	var m metadata
	err := json.Unmarshal(data, &head)
	if head.FormatVersion > formatVersion {
		return m, fmt.Errorf("%w: it has formatVersion %d, and this release reads %d; upgrade Keelson", ErrNewer, head.FormatVersion, formatVersion)
	}
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	switch {
	case err != nil:
		return metadata{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	case m.FormatVersion != formatVersion || m.Time.IsZero() || m.Checksum == "":
		return metadata{}, fmt.Errorf("%w: it lacks formatVersion, time or checksum", ErrDamaged)
	}
	m.Time = m.Time.UTC()
	return m, nil
}

// record is one snapshot in one place. Without a metadata file, it has the
// time of the .db file, and no checksum until it is verified.
type record struct {
	name string
	size int64
	metadata
}

func (r record) info(places ...string) Info {
	return Info{
		Name: r.name, Time: r.Time, Size: r.size,
		ClusterID: r.ClusterID, ClusterName: r.ClusterName, Etcd: r.Etcd, Kubernetes: r.Kubernetes,
		KeyIDs: r.KeyIDs, CarriesKeys: r.carriesKeys(), Places: places,
	}
}

func (r record) carriesKeys() bool { return r.KeysChecksum != "" }

// differs reports whether two records are known to hold different data.
func (r record) differs(other record) bool {
	if r.Checksum != "" && other.Checksum != "" {
		return r.Checksum != other.Checksum
	}
	return r.size != other.size
}

type sidecar struct {
	name string
	data []byte
}

// sidecars are the files beside the .db file. A copy of a bare snapshot gets
// metadata too: otherwise it would pass for new, and outlive newer ones in Prune.
func (r record) sidecars(sealed []byte) ([]sidecar, error) {
	encoded, err := r.encode()
	sidecars := []sidecar{{r.name + metadataSuffix, encoded}}
	if r.carriesKeys() {
		sidecars = append(sidecars, sidecar{r.name + keysSuffix, sealed})
	}
	return sidecars, err
}
