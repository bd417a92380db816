package reconcile

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestARotationHidesNoOther(t *testing.T) {
	rotate := func(id string, keys ...state.KeyKind) state.Request {
		return state.Request{ID: id, Kind: state.RequestRotate, Keys: keys}
	}
	current := &state.State{Cluster: state.Cluster{Phase: state.Running}}
	current.Apply(rotate("first", state.KeyCA).Effect(current))
	wantError(t, decline(rotate("other", state.KeyEncryption), current), "keelson cancel first")
	expect.OK(t, decline(rotate("again", state.KeyCA), current))
	expect.OK(t, decline(rotate("leaves"), current))
}
