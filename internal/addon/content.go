package addon

import (
	"encoding/json"
	"slices"

	"keelson.dev/keelson/state"
)

// Content is what a commit's add-ons hold.
type Content struct {
	// Objects include those that charts render without a cluster, which serve plans and are never applied.
	Objects []Object `json:"addons,omitempty"`
	Charts  []Chart  `json:"charts,omitempty"`
	// Downloads are the published charts inside add-ons that come from the commit.
	Downloads []Download `json:"downloads,omitempty"`
	// Inputs has, by add-on, a digest of the files as they are committed, wherever the objects depend on more: on a
	// key, a download or chance. It stands in for the objects in the commit's digest, which must be the same for every
	// reader.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Unseen lists what could not be read. An add-on that it names may lack objects, or have stand-ins for some.
	Unseen []Unseen `json:"unseen,omitempty"`
	// Decrypted lists the values that came from encrypted files, so that errors can be cleared of them.
	Decrypted []string `json:"decrypted,omitempty"`
}

// Chart is an add-on that is a Helm release of the same name. Its digest is in Content.Inputs.
type Chart struct {
	Addon     string `json:"addon"`
	Namespace string `json:"namespace"`
	// Source is "REPOSITORY/NAME:VERSION", and empty for a chart in the commit.
	Source string `json:"source,omitempty"`
	// Archive is the chart as a .tgz with its dependencies, and nil where it could not be had.
	Archive []byte `json:"archive,omitempty"`
	// Checksum is the SHA-256 of an Archive that has a Source.
	Checksum string `json:"checksum,omitempty"`
	// Values are the commit's, merged and decrypted.
	Values json.RawMessage `json:"values,omitempty"`
	// Confidential is set where some of them were encrypted.
	Confidential bool `json:"confidential,omitempty"`
	// Sealed is a digest of the values files that are encrypted, as they are committed, if any is. Plain then has the
	// other values, merged. Both are the same with a key and without.
	Sealed string          `json:"sealed,omitempty"`
	Plain  json.RawMessage `json:"plain,omitempty"`
	// Version is that of a chart in the commit.
	Version string `json:"version,omitempty"`
}

// Download is a published chart that a kustomization has rendered into plain objects,
// or on which a chart in the commit depends.
type Download struct {
	Addon string `json:"addon"`
	// Source is "REPOSITORY/NAME:VERSION", and Checksum the SHA-256 of its archive.
	Source   string `json:"source"`
	Checksum string `json:"checksum"`
}

// Unseen is a part of an add-on that could not be read, for want of a key or a chart.
type Unseen struct {
	Addon string `json:"addon"`
	// Reason names the file or the chart, the cause and the remedy.
	Reason string `json:"reason"`
}

// Chart finds an add-on's.
func (c Content) Chart(addon string) (Chart, bool) {
	i := slices.IndexFunc(c.Charts, func(chart Chart) bool { return chart.Addon == addon })
	if i < 0 {
		return Chart{}, false
	}
	return c.Charts[i], true
}

// WhyUnseen gives the first reason why a part of the add-on could not be read, if there is one.
func (c Content) WhyUnseen(addon string) string {
	if i := slices.IndexFunc(c.Unseen, func(unseen Unseen) bool { return unseen.Addon == addon }); i >= 0 {
		return c.Unseen[i].Reason
	}
	return ""
}

// Release names the chart's.
func (c Chart) Release() state.ReleaseID { return state.ReleaseIn(c.Namespace, c.Addon) }
