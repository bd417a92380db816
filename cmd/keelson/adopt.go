package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

func (a *app) adoptCommand() *cobra.Command {
	var rkestate string
	command := &cobra.Command{
		Use: "adopt [HOST...]", Short: "Take over a running kubeadm, Kubespray or RKE cluster, host by host",
		Long: "Take over a running kubeadm, Kubespray or RKE cluster, host by host, with its workloads in place.\n" +
			"Commit the result of `keelson import` first. With no host named, it takes all.\n\n" + untriedRKE,
		Args: noEmptyHost,
		RunE: func(command *cobra.Command, args []string) error {
			keys, err := readRKEState(rkestate)
			if err != nil {
				return err
			}
			a.flags.needRepo()
			return a.adopt(command.Context(), state.Request{Kind: state.RequestAdopt, Hosts: lowered(args)}, keys)
		},
	}
	command.Flags().StringVar(&rkestate, "rkestate", "", "RKE's cluster.rkestate, the `file` with the cluster's keys")
	command.AddCommand(&cobra.Command{
		Use: "undo", Short: "Give every host back to the old installer, with all writes kept", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			return a.adopt(command.Context(), state.Request{Kind: state.RequestAdoptUndo}, nil)
		},
	}, &cobra.Command{
		Use: "finish", Short: "Delete what is left of the old installer, which ends undo", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			a.flags.needRepo()
			return a.adopt(command.Context(), state.Request{Kind: state.RequestAdoptFinish}, nil)
		},
	})
	return command
}

func readRKEState(name string) (*pki.Found, error) {
	if name == "" {
		return nil, nil
	}
	data, err := input.ReadFile(fromHome(name), input.Large)
	if err != nil {
		return nil, usagef("--rkestate: %w", err)
	}
	keys, err := inherited.ReadRKEState(data)
	if err != nil {
		return nil, usagef("--rkestate %s: %w", name, err)
	}
	return keys, nil
}

func (a *app) adopt(ctx context.Context, request state.Request, oldKeys *pki.Found) error {
	var installer state.Installer
	var after *state.State
	err := a.follow(func(r *reconcile.Reconciler) (state.Pass, error) {
		adoption, err := r.PlanAdoption(ctx, request, oldKeys)
		if err == nil {
			err = a.agreeToAdoption(ctx, request, adoption)
		}
		if err != nil {
			return state.Pass{}, err
		}
		a.noteLoop(r)
		pass, err := adoption.Run(ctx)
		if err == nil {
			installer = adoption.State.Cluster.Adoption.Installer
			// The advice is left out where the state cannot be read.
			after, _ = r.Store().Read()
		}
		return pass, err
	})
	if after != nil {
		fmt.Fprintln(a.errOut, "\n"+quote.Printable(afterAdoption(after, installer)))
	}
	return err
}

// agreeToAdoption shows the plan, and asks. With JSON, standard output gets the plan only if no pass will follow.
func (a *app) agreeToAdoption(ctx context.Context, request state.Request, adoption *reconcile.Adoption) error {
	plan := view.Of(adoption.Plan)
	code := exitOfPlan(plan, false)
	var err error
	if a.flags.json() && code == exitDone && (a.flags.yes || a.newInterview() != nil) {
		_, err = fmt.Fprint(a.errOut, quote.Printable(plan.Text(false)))
	} else {
		err = a.showPlan(plan, false)
	}
	switch {
	case err != nil:
		return err
	case code != exitDone:
		return code
	}
	fmt.Fprintln(a.errOut, "\n"+quote.Printable(adoptionNotice(request, adoption.State)))
	return a.confirmFor(ctx, adoption.State, "Go on?")
}

// fitsAdoption refuses before anyone is asked.
func fitsAdoption(request state.Request, current *state.State) error {
	if err := request.AgainstAdoption(current); err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return nil
}

// noteEndOfUndo says so before a restore, also where nobody is asked.
func (a *app) noteEndOfUndo(current *state.State) {
	if current.CanUndo() {
		fmt.Fprintln(a.errOut, "This ends `keelson adopt undo`: afterwards the adoption can only be finished.")
	}
}
