package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

var planID = regexp.MustCompile(`^[0-9a-f]{12}$`)

func checkPlanID(id string) error {
	if !planID.MatchString(id) {
		return usagef("%q is not the ID of a plan; `keelson plan` and `keelson status` print it", id)
	}
	return nil
}

// steer records a request that the next pass reads, whoever runs it.
func (a *app) steer(ctx context.Context, request state.Request, done string, check func(*state.State) error) error {
	return a.with(func(r *reconcile.Reconciler) error {
		// A pause that went to a mistyped directory would be believed, and stop nothing.
		status, err := reconcile.ReadStatus(r.Store())
		if errors.Is(err, state.ErrNoState) {
			return err
		}
		// Nor would one in a copy of the state that the hosts have shut out.
		if refusal, overtaken := status.Overtaken(); overtaken {
			return noEffect(request, refusal)
		}
		if check != nil {
			current, err := r.Store().Read()
			if err == nil {
				err = check(current)
			}
			if err != nil {
				return err
			}
		}
		request, err = r.Submit(request)
		if err != nil {
			return err
		}
		// People rely on a pause, and on its end. It is recorded first, so that hosts which are down cannot delay it.
		if request.Kind == state.RequestPause || request.Kind == state.RequestResume {
			refusals, err := r.CheckFence(ctx)
			if len(refusals) > 0 {
				return errors.Join(noEffect(request, refusals[0]), r.Store().Withdraw(request.ID))
			}
			if err != nil {
				notef(a.errOut, "keelson: could not check that the hosts follow this copy of the state: %v", err)
			}
		}
		return show(a, request, func(page *page) { page.linef("%s", done) })
	})
}

func noEffect(request state.Request, refusal state.Refusal) error {
	return fmt.Errorf("%w: this state does not drive the cluster, so %s would have no effect. %s",
		errRefused, request.Kind, refusal.Message)
}

func (a *app) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "approve ID", Short: "Let the next pass carry out a plan that a guard refused", Args: takes(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkPlanID(args[0]); err != nil {
				return err
			}
			if err := a.checkApproval(command.Context(), args[0]); err != nil {
				return err
			}
			return a.steer(command.Context(), state.Request{Kind: state.RequestApprove, Plan: args[0]},
				"Approved. The next pass goes ahead if its plan is still "+args[0]+".", nil)
		},
	}
}

func (a *app) checkApproval(ctx context.Context, id string) error {
	// Like plan, it looks at the checkout that it is run in, if there is one.
	here := *a
	here.flags.needRepo()
	var mistyped error
	check := func(r *reconcile.Reconciler) error {
		mistyped = r.CheckApproval(ctx, id)
		return nil
	}
	if here.with(check) != nil {
		if err := a.with(check); err != nil {
			return err
		}
	}
	if mistyped != nil {
		return fmt.Errorf("%w: %w", errRefused, mistyped)
	}
	return nil
}

func (a *app) pauseCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use: "pause", Short: "Stop all changes and repairs, until resume", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.steer(command.Context(), state.Request{Kind: state.RequestPause, Reason: reason},
				"Paused. Steps that are running finish, and no more start.", nil)
		},
	}
	command.Flags().StringVar(&reason, "reason", "", "why, for whoever finds the cluster paused")
	return command
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "resume", Short: "Lift a pause", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.steer(command.Context(), state.Request{Kind: state.RequestResume}, "Resumed.", nil)
		},
	}
}

func (a *app) retryCommand() *cobra.Command {
	return &cobra.Command{
		Use: "retry", Short: "Try failed work again now", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.steer(command.Context(), state.Request{Kind: state.RequestRetry},
				"The next pass tries all failed work again.", nil)
		},
	}
}

func lowered(names []string) []string {
	return strings.Fields(strings.ToLower(strings.Join(names, " ")))
}

// noEmptyHost keeps a script's unset variable from meaning no host, or every host.
func noEmptyHost(_ *cobra.Command, args []string) error {
	if slices.ContainsFunc(args, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		return errors.New("a HOST is empty")
	}
	return nil
}
