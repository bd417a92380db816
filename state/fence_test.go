package state

import (
	"strconv"
	"testing"
)

func TestAFenceAdmitsOnlyItsOwnEpochs(t *testing.T) {
	var fence Fence
	same(t, true, fence.Admits(Epoch{}))
	same(t, false, fence.Admits(Epoch{Serial: 1, Nonce: "1"}))
	const last = noncesKept + 50
	for serial := 1; serial <= last; serial++ {
		fence = fence.Next(Epoch{Nonce: strconv.Itoa(serial)})
	}
	same(t, noncesKept, len(fence.Earlier))
	for serial := uint64(1); serial <= last+1; serial++ {
		own, foreign := Epoch{Serial: serial, Nonce: strconv.FormatUint(serial, 10)}, Epoch{Serial: serial, Nonce: "fork"}
		same(t, serial <= last, fence.Admits(own))
		same(t, serial < last-noncesKept, fence.Admits(foreign))
	}
}

func TestAnyChangeUnsealsTheFence(t *testing.T) {
	s := emptyState()
	s.Apply(Change{Fence: &Fence{Sealed: true}})
	s.Apply(Change{})
	same(t, true, s.Fence.Sealed)
	s.Apply(Request{Kind: RequestPause}.Effect(s))
	same(t, false, s.Fence.Sealed)
}
