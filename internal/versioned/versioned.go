// Package versioned refuses a stored format that a later release wrote.
package versioned

import (
	"encoding/json"
	"errors"
	"fmt"
)

// ErrNewer tells what a later release wrote from what is damaged.
var ErrNewer = errors.New("written by a newer Keelson")

// Newer is the error for what has a format after the last known one.
func Newer(what string, found, known int) error {
	return fmt.Errorf("%s was %w: it has format %d, and this release reads up to %d; use a newer Keelson",
		what, ErrNewer, found, known)
}

// Check reads a JSON object's formatVersion alone, as a newer format may give any other field another shape. What has
// no version is left to be judged by its decoder.
func Check(what string, data []byte, known int) error {
	var head struct {
		FormatVersion int `json:"formatVersion"`
	}
	if json.Unmarshal(data, &head) == nil && head.FormatVersion > known {
		return Newer(what, head.FormatVersion, known)
	}
	return nil
}
