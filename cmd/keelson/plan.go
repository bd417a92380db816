package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// planView is a plan as users see it, and as -o json prints it.
type planView struct {
	ID       string           `json:"id"`
	Commit   string           `json:"commit"`
	Steps    []stepView       `json:"steps"`
	Refusals []state.Refusal  `json:"refusals"`
	Held     []state.HeldWork `json:"held,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
	Error    string           `json:"error,omitempty"`
}

type stepView struct {
	Action step.Action `json:"action"`
	Host   string      `json:"host"`
	Role   spec.Role   `json:"role"`
	Reason string      `json:"reason"`
	Hooks  []string    `json:"hooks,omitempty"`
}

func viewOf(plan *diff.Plan) planView {
	view := planView{
		ID: plan.ID, Commit: plan.Commit, Steps: []stepView{}, Refusals: append([]state.Refusal{}, plan.Refusals...),
		Warnings: plan.Warnings, Error: plan.Problem,
	}
	for _, s := range plan.Steps {
		if s.Action == step.Gate {
			continue
		}
		shown := stepView{Action: s.Action, Host: s.Host, Role: s.Role, Reason: s.Reason}
		for _, hook := range s.Hooks(slices.Concat(s.Pre, s.Post)) {
			shown.Hooks = append(shown.Hooks, fmt.Sprintf("%s %q", hook.When, hook.Name))
		}
		view.Steps = append(view.Steps, shown)
	}
	for _, hold := range plan.Held {
		view.Held = append(view.Held, state.HeldWork{Host: hold.Host, Work: hold.Work, Reason: hold.Reason, Kind: string(hold.Kind)})
	}
	for _, host := range plan.Hosts {
		said := slices.ContainsFunc(view.Held, func(held state.HeldWork) bool { return held.Reason == host.Cause })
		if !said && (host.Result == state.HostUnreachable || host.Result == state.HostFailed) && plan.Problem == "" && len(plan.Refusals) == 0 {
			view.Warnings = append(view.Warnings, host.Name+": "+host.Cause)
		}
	}
	return view
}

func (a *app) planCommand() *cobra.Command {
	var options reconcile.PlanOptions
	var exitCodes bool
	command := &cobra.Command{
		Use: "plan", Short: "Show what a pass would do, and change nothing", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if options.File == "" {
				a.flags.needRepo()
			}
			return a.with(func(r *reconcile.Reconciler) error {
				plan, err := r.Plan(command.Context(), options)
				for guard, cause := range map[string]error{"state-missing": state.ErrDamaged, "signature": git.ErrSignature} {
					if errors.Is(err, cause) {
						plan, err = &diff.Plan{Refusals: []state.Refusal{{Guard: guard, Message: err.Error()}}}, nil
					}
				}
				if err != nil {
					return err
				}
				return a.showPlan(viewOf(plan), exitCodes)
			})
		},
	}
	set := command.Flags()
	set.BoolVar(&options.Offline, "offline", false, "contact no host, and assume that the state is true")
	set.StringVar(&options.From, "from", "", "compare with this cluster `file` in place of the state; implies --offline")
	set.StringVar(&options.File, "file", "", "plan this uncommitted `file` in place of the commit")
	set.BoolVar(&exitCodes, "exit-code", false, "exit with 5 when there are changes")
	set.BoolVar(&a.flags.options.WorkersOnly, "workers-only", false, "plan no change to an etcd or control-plane component")
	return command
}

func (a *app) showPlan(view planView, exitCodes bool) error {
	err := show(a, view, func(page *page) { page.plan(view) })
	switch {
	case err != nil:
		return err
	case len(view.Refusals) > 0:
		return exitRefused
	case view.Error != "":
		return exitFailed
	case exitCodes && (len(view.Steps) > 0 || slices.ContainsFunc(view.Held, stillDue)):
		return exitChanges
	}
	return nil
}

func stillDue(held state.HeldWork) bool {
	return held.Kind == string(diff.Waiting) || held.Kind == string(diff.Failed)
}

func (p *page) plan(view planView) {
	if view.ID != "" {
		p.linef("Plan %s%s", view.ID, atCommit(view.Commit))
	}
	var rows [][]string
	counts := map[string]int{}
	for _, s := range view.Steps {
		sign, reason := signOf(s.Action), s.Reason
		if len(s.Hooks) > 0 {
			reason += "; hooks: " + strings.Join(s.Hooks, ", ")
		}
		counts[sign]++
		rows = append(rows, []string{sign + " " + strings.TrimSpace(string(s.Action)+" "+string(s.Role)), s.Host, reason})
	}
	p.section("", rows)
	p.held(view.Held, nil)
	p.warnings(view.Warnings)
	p.refusals(view.ID, view.Refusals)
	switch {
	case view.Error != "":
		p.linef("\nCannot go on: %s", view.Error)
	case len(view.Refusals) > 0:
	case len(rows) > 0:
		p.linef("\n%s: %d to add, %d to change, %d to remove.", count(len(rows), "step"), counts["+"], counts["~"], counts["-"])
	case len(view.Held) > 0:
		p.linef("\nNothing can be done now.")
	default:
		p.linef("\nNothing to do.")
	}
}

func signOf(action step.Action) string {
	switch action {
	case step.Add:
		return "+"
	case step.Remove, step.Clean:
		return "-"
	case step.Configure, step.Upgrade, step.Label, step.Addons, step.Reboot, step.Reimage, step.Restore, step.Rotate, step.Cordon:
		return "~"
	default:
		return " "
	}
}

func (a *app) validateCommand() *cobra.Command {
	type verdict struct {
		Valid    bool        `json:"valid"`
		Errors   spec.Errors `json:"errors"`
		Warnings []string    `json:"warnings"`
	}
	return &cobra.Command{
		Use: "validate FILE", Short: "Check a cluster file, with no network", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cluster, err := reconcile.Validate(args[0])
			if err != nil && !a.flags.json() {
				return err
			}
			if err != nil {
				problems := spec.Errors{{File: args[0], Message: err.Error()}}
				errors.As(err, &problems)
				return errors.Join(show(a, verdict{Errors: problems, Warnings: []string{}}, nil), exitUsage)
			}
			return show(a, verdict{Valid: true, Errors: spec.Errors{}, Warnings: append([]string{}, cluster.Warnings()...)}, func(page *page) {
				page.linef("%s is valid: cluster %s, %s.", args[0], cluster.Name, count(len(cluster.Hosts), "host"))
				page.warnings(cluster.Warnings())
			})
		},
	}
}
