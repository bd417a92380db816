package statestore

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"

	"keelson.dev/keelson/state"
)

// packedHistory holds a backup's passes, compressed, until a recovery writes them. They cannot be written as they are
// read, since only its end shows that a backup is whole. Nor can they be read again, since it may come from a pipe.
type packedHistory [][]byte

func (h *packedHistory) add(pass state.Pass) error {
	var packed bytes.Buffer
	packer, err := flate.NewWriter(&packed, flate.BestSpeed)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(packer).Encode(pass), packer.Close()); err != nil {
		return err
	}
	*h = append(*h, bytes.Clone(packed.Bytes()))
	return nil
}

func (h *packedHistory) all(yield func(state.Pass, error) bool) {
	for _, packed := range *h {
		var pass state.Pass
		err := json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&pass)
		if !yield(pass, err) {
			return
		}
	}
}
