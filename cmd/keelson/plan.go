package main

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

// writesMarkdown is the annotation of a command that takes -o markdown.
const writesMarkdown = "markdown"

func (a *app) planCommand() *cobra.Command {
	var options reconcile.PlanOptions
	var exitCodes, full bool
	command := &cobra.Command{
		Use: "plan", Short: "Show what a pass would do, and change nothing", Args: takes(0, 0),
		Annotations: map[string]string{writesMarkdown: "yes"},
		RunE: func(command *cobra.Command, _ []string) error {
			if options.Base != "" && options.From != "" {
				return usagef("--base and --from both say what to compare with; give one of them")
			}
			// A script whose variable is empty would otherwise plan against the state and the hosts.
			if command.Flags().Changed("base") && options.Base == "" {
				return usagef("--base is empty; name a branch, a tag or a commit")
			}
			for _, name := range []string{options.File, options.From} {
				if err := checkFile(name); name != "" && err != nil {
					return err
				}
			}
			if options.File == "" || options.Base != "" {
				a.flags.needRepo()
			}
			if a.flags.several() {
				return a.planSeveral(command.Context(), options, full, exitCodes)
			}
			shown, err := a.plan(command.Context(), options)
			if _, invalid := errors.AsType[*bundle.InvalidError](err); invalid && a.flags.markdown() {
				// Otherwise the comment on an earlier push would stand.
				return errors.Join(err, a.showMarkdown(shown))
			}
			if err == nil {
				err = a.showPlan(shown, full)
			}
			if err != nil {
				return err
			}
			return exitOfPlan(shown, exitCodes)
		},
	}
	set := command.Flags()
	set.BoolVar(&options.Offline, "offline", false, "contact no host, and assume that the state is true")
	set.StringVar(&options.From, "from", "",
		"compare with this cluster `file` in place of the state; implies --offline")
	set.StringVar(&options.Base, "base", "",
		"compare with the cluster file at this `revision` in place of the state; implies --offline")
	set.StringVar(&options.File, "file", "", "plan this uncommitted `file` in place of the commit")
	set.BoolVar(&exitCodes, "exit-code", false, "exit with 5 when there are changes")
	set.BoolVar(&full, "full", false, "cut no diff and no list of hosts in the text")
	set.BoolVar(&a.flags.options.WorkersOnly, "workers-only", false,
		"plan no change to an etcd or control-plane component")
	return command
}

// plan gives a view with an error too, which stands for that.
func (a *app) plan(ctx context.Context, options reconcile.PlanOptions) (view.Plan, error) {
	file, against := cmp.Or(options.File, a.flags.options.Path), cmp.Or(options.Base, options.From)
	if against != "" {
		a.flags.needNoState()
	}
	var plan *diff.Plan
	err := a.with(func(r *reconcile.Reconciler) (err error) {
		plan, err = r.Plan(ctx, options)
		if refusal, refused := reconcile.RefusalFor(err); refused {
			plan, err = &diff.Plan{Refusals: []state.Refusal{refusal}}, nil
		}
		return err
	})
	if err != nil {
		return view.Invalid(file, err), err
	}
	shown := view.Of(plan)
	shown.File, shown.Against = file, against
	return shown, nil
}

func (a *app) showPlan(plan view.Plan, full bool) error {
	if a.flags.markdown() {
		return a.showMarkdown(plan)
	}
	return show(a, plan, func(page *page) { page.text.WriteString(plan.Text(full)) })
}

func (a *app) showMarkdown(plans ...view.Plan) error {
	_, err := io.WriteString(a.out, view.Markdown(plans...))
	return err
}

func exitOfPlan(plan view.Plan, exitCodes bool) exitCode {
	switch {
	case len(plan.Refusals) > 0:
		return exitRefused
	case plan.Error != "":
		return exitFailed
	case exitCodes && plan.HasChanges():
		return exitChanges
	}
	return exitDone
}
