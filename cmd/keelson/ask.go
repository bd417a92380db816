package main

import (
	"context"
	"errors"
	"fmt"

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
		fmt.Fprintf(a.errOut, "The loop (process %d on %s) does the work, and its log shows the steps.\n",
			holder.PID, holder.Host)
	}
}

func (a *app) confirmFor(ctx context.Context, current *state.State, question string) error {
	if current.Accepted == nil {
		return a.confirm(ctx, question, "yes")
	}
	return a.confirm(ctx, question, current.Accepted.Spec.Name)
}

// showList prints what could be listed, and ends with exit 4 if that is not all.
func showList[Item any](a *app, items []Item, rows [][]string, trouble error) error {
	if len(items) == 0 && trouble != nil {
		return trouble
	}
	err := show(a, append([]Item{}, items...), func(page *page) { page.table("", rows) })
	if err != nil || trouble == nil {
		return err
	}
	fmt.Fprintln(a.errOut, "keelson: the list is not complete:", trouble)
	return exitPartial
}
