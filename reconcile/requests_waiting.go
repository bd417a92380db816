package reconcile

import (
	"slices"

	"keelson.dev/keelson/state"
)

// waiting lists the requests that a pass would act on: those whose work is unfinished, and those in the inbox.
func waiting(current *state.State, inbox []state.Request, holder *state.Holder) []state.Request {
	listed := []state.Request{}
	for _, request := range current.Unfinished() {
		if _, possible := current.Cancel(request.ID); !possible || !state.Cancels(inbox, request.ID) {
			listed = append(listed, request)
		}
	}
	for _, request := range inbox {
		switch {
		case request.Kind == state.RequestCancel, request.Kind == state.RequestChallenge:
		case state.Cancels(inbox, request.ID):
		// A command that still waited would have taken the lock itself.
		case request.Destructive() && holder == nil:
		case slices.ContainsFunc(listed, func(taken state.Request) bool { return taken.ID == request.ID }):
		default:
			listed = append(listed, request)
		}
	}
	return listed
}

// withoutAbandonedWork shows the state as the next pass will find it. With no holder, no command waits.
func withoutAbandonedWork(current *state.State, holder *state.Holder) {
	if request, armed := current.Unbegun(); armed && holder == nil {
		change, _ := current.Cancel(request.ID)
		current.Apply(change)
	}
}
