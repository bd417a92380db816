package statestore

import (
	"os"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestMoveThereAndBack(t *testing.T) {
	t.Parallel()
	r := newRepository(t)
	directory := v1Site(t).as(r.identity)
	wantError(t, directory.Move(directory.Store), nil, "already")
	wantError(t, directory.Move(siteAt(t, r.location()).Store), state.ErrNoKey)

	for _, way := range [][2]*site{{directory, r.site()}, {r.site(), directory}} {
		from, to := way[0], way[1]
		expect.OK(t, from.Move(to.Store))
		wantFormat1(t, to)
		requests, err := to.Requests()
		expect.OK(t, err)
		same(t, len(v1Requests()), len(requests))

		from.wantRequests()
		_, readErr := from.Read()
		_, submitErr := from.Submit(state.Request{Kind: state.RequestPause})
		for _, err := range []error{readErr, submitErr, from.lockError(), from.Move(to.Store)} {
			wantError(t, err, state.ErrMoved, to.String())
		}
	}
	directory.wantSealed("keys-c0ffee.json")
}

func TestMoveOverwritesOnlyItsOwnCopy(t *testing.T) {
	from, to := v1Site(t), v1Site(t)
	w := to.writer()
	wantLocked(t, from.Move(to.Store), os.Getpid())
	addHosts(t, w, "z")
	expect.OK(t, w.Close())
	wantError(t, from.Move(to.Store), nil, "holds a state already")
	wantFormat1(t, from)

	// As a move leaves it that is killed between its two halves.
	to = v1Site(t)
	expect.OK(t, from.Move(to.Store))
	wantFormat1(t, to)

	wantError(t, newSite(t).Move(to.Store), state.ErrNoState)
}
