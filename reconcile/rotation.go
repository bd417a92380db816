package reconcile

import (
	"time"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

func purposesOf(request state.Request) (purposes []pki.Purpose) {
	for _, kind := range request.Keys {
		purposes = append(purposes, map[state.KeyKind][]pki.Purpose{
			state.KeyCA:             pki.Authorities(),
			state.KeyServiceAccount: {pki.ServiceAccount},
			state.KeyEncryption:     {pki.Encryption},
		}[kind]...)
	}
	return purposes
}

// rotated starts the rotation that a request asks for, unless it has done so already.
func rotated(keys *pki.Keys, request state.Request) (*pki.Keys, error) {
	if keys.Request == request.ID {
		return keys, nil
	}
	return keys.Rotate(request.ID, purposesOf(request), time.Now())
}
