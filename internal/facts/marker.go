package facts

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// MarkerFormat is the newest format of Keelson's files on hosts. Version 2 has epochs, which an older release would
// ignore.
const MarkerFormat = 2

// Marker says whose machine this is, and holds what a recovery of the state needs.
type Marker struct {
	FormatVersion int `json:"formatVersion"`
	// ClusterID and Name stand side by side: scripts check them as one piece of text.
	ClusterID     string        `json:"clusterID"`
	Name          string        `json:"name"`
	ClusterName   string        `json:"clusterName"`
	KeyGeneration int           `json:"keyGeneration"`
	Roles         []spec.Role   `json:"roles"`
	Address       netip.Addr    `json:"address"`
	AddressIPv6   netip.Addr    `json:"addressIPv6,omitzero"`
	PodCIDR       netip.Prefix  `json:"podCIDR,omitzero"`
	Image         string        `json:"image,omitempty"`
	Restored      string        `json:"restored,omitempty"`
	Network       spec.Network  `json:"network"`
	DataDirs      spec.DataDirs `json:"dataDirs"`
	// Adopting is set until the adoption from this installer has ended.
	Adopting state.Installer `json:"adopting,omitempty"`
	Member   state.Member    `json:"member,omitzero"`
	// PluginMove is set during a move between network plugins. Network then has this host's.
	PluginMove bool `json:"pluginMove,omitempty"`
}

// Claim is the text by which a script knows this host's marker.
func Claim(clusterID, name string) string {
	return fmt.Sprintf(`"clusterID":%q,"name":%q,`, clusterID, name)
}

// ErrNewerMarker is returned for a host that a newer Keelson has written to.
var ErrNewerMarker = errors.New("a newer Keelson manages this host; use that release")

func newerFormat(file string, found int) error {
	return fmt.Errorf("%s has format %d, and this release reads up to %d: %w",
		file, found, MarkerFormat, ErrNewerMarker)
}

// ParseMarker reads a marker file.
func ParseMarker(data []byte) (*Marker, error) {
	var header struct {
		FormatVersion int `json:"formatVersion"`
	}
	if json.Unmarshal(data, &header) == nil && header.FormatVersion > MarkerFormat {
		return nil, newerFormat("its marker", header.FormatVersion)
	}
	var marker Marker
	if err := json.Unmarshal(data, &marker); err != nil || marker.ClusterID == "" || marker.Name == "" {
		return nil, errors.New("its marker is damaged")
	}
	return &marker, nil
}
