package state

import (
	"strconv"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestAFenceAdmitsOnlyItsOwnEpochs(t *testing.T) {
	var fence Fence
	expect.Same(t, true, fence.Admits(Epoch{}))
	expect.Same(t, false, fence.Admits(Epoch{Serial: 1, Nonce: "1"}))
	const last = noncesKept + 50
	for serial := 1; serial <= last; serial++ {
		fence = fence.Next(Epoch{Nonce: strconv.Itoa(serial)})
	}
	expect.Same(t, noncesKept, len(fence.Earlier))
	for serial := uint64(1); serial <= last+1; serial++ {
		own := Epoch{Serial: serial, Nonce: strconv.FormatUint(serial, 10)}
		foreign := Epoch{Serial: serial, Nonce: "fork"}
		expect.Same(t, serial <= last, fence.Admits(own))
		expect.Same(t, serial < last-noncesKept, fence.Admits(foreign))
	}
}

func TestAnyChangeUnsealsTheFence(t *testing.T) {
	s := Empty()
	s.Apply(Change{Fence: &Fence{Sealed: true}})
	s.Apply(Change{})
	expect.Same(t, true, s.Fence.Sealed)
	s.Apply(Request{Kind: RequestPause}.Effect(s))
	expect.Same(t, false, s.Fence.Sealed)
}
