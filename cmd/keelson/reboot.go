package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) rebootCommand() *cobra.Command {
	var all, required bool
	command := &cobra.Command{
		Use:   "reboot HOST... | --all | --required",
		Short: "Drain, reboot, verify and uncordon hosts, in rolling batches", Args: noEmptyHost,
		RunE: func(command *cobra.Command, args []string) error {
			switch named := len(args) > 0; {
			case required && !all && !named:
				return a.rebootRequired(command.Context())
			case required || all == named:
				return usagef("name hosts, or give one of --all and --required")
			}
			return a.reboot(command.Context(), lowered(args))
		},
	}
	command.Flags().BoolVar(&all, "all", false, "reboot every host")
	command.Flags().BoolVar(&required, "required", false, "reboot the hosts whose system asks for it")
	withoutVariable(command.Flags(), "all", "required")
	return command
}

// reboot takes every host if none is named.
func (a *app) reboot(ctx context.Context, hosts []string) error {
	return a.ask(ctx, state.Request{Kind: state.RequestReboot, Hosts: hosts},
		func(_ *reconcile.Reconciler, current *state.State, request *state.Request) error {
			unclaimed := func(name string) bool { return !current.Hosts[name].Claimed }
			if len(hosts) == 0 {
				request.Hosts = slices.DeleteFunc(slices.Sorted(maps.Keys(current.Hosts)), func(name string) bool {
					return unclaimed(name) || current.Hosts[name].Inherited()
				})
			}
			if i := slices.IndexFunc(hosts, unclaimed); i >= 0 {
				return usagef("%s is not a host of the cluster; `keelson state show` lists them", hosts[i])
			}
			return nil
		})
}

func (a *app) rebootRequired(ctx context.Context) error {
	pass := state.Pass{Started: time.Now().UTC(), Outcome: state.Unchanged}
	var survey reconcile.RebootSurvey
	err := a.with(func(r *reconcile.Reconciler) (err error) {
		survey, err = r.SurveyReboots(ctx)
		return err
	})
	if err != nil {
		return err
	}
	for _, line := range survey.Unknown {
		pass.Outcome = state.Partial
		notef(a.errOut, "keelson: cannot tell whether a reboot is required on %s", line)
	}
	if len(survey.Required) > 0 {
		err = a.reboot(ctx, survey.Required)
	} else {
		pass.Finished = time.Now().UTC()
		err = show(a, pass, func(page *page) { page.linef("No host that answers asks for a reboot.") })
	}
	if err == nil || errors.Is(err, exitDone) {
		return exitOf(pass.Outcome)
	}
	return err
}
