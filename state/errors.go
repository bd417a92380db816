package state

import "errors"

var (
	// ErrNoState means that there is no state, and no trace of one.
	ErrNoState = errors.New("no state")
	// ErrDamaged means that there was a state, and that it cannot be trusted.
	ErrDamaged = errors.New("the state is damaged")
	// ErrNoKey means that the secrets are encrypted, and that no identity was given that opens them.
	ErrNoKey = errors.New("the state's secrets are encrypted")
	// ErrUnreachable means that the state's repository could not be read, which says nothing about the state.
	ErrUnreachable = errors.New("the state cannot be reached")
	// ErrLeaseLost means that a writer's lock has run out, or has gone to another.
	ErrLeaseLost = errors.New("the lease on the state was lost")
	// ErrMoved means that the state is now kept somewhere else.
	ErrMoved = errors.New("the state has been moved")
)
