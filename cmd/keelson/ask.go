package main

import (
	"context"
	"errors"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

// ask has prepare check and complete a request for work, and follows it to its end.
func (a *app) ask(
	ctx context.Context, request state.Request, prepare func(*reconcile.Reconciler, *state.State, *state.Request) error,
) error {
	return a.follow(func(r *reconcile.Reconciler) (state.Pass, error) {
		current, err := r.Store().Read()
		if errors.Is(err, state.ErrNoState) && request.Kind == state.RequestRestore {
			current, err = &state.State{}, nil
		}
		if err == nil {
			request.ClusterID = current.Cluster.ID
			err = fitsAdoption(request, current)
		}
		if err == nil {
			err = prepare(r, current, &request)
		}
		if err != nil {
			return state.Pass{}, err
		}
		a.noteLoop(r)
		return r.Ask(ctx, request)
	})
}

func (a *app) noteLoop(r *reconcile.Reconciler) {
	if holder, _ := r.Store().Holder(); holder != nil && holder.Loop {
		notef(a.errOut, "The loop (process %d on %s) does the work, and its log shows the steps.",
			holder.PID, holder.Host)
	}
}

// follow shows a pass as it runs, prints its result, and ends with its exit code.
func (a *app) follow(run func(*reconcile.Reconciler) (state.Pass, error)) error {
	progress := a.watchProgress()
	defer progress.close()
	return a.with(func(r *reconcile.Reconciler) error {
		pass, err := run(r)
		if err != nil {
			return err
		}
		progress.Pass(pass)
		return exitOf(pass.Outcome)
	})
}
