package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/reconcile"
)

func (a *app) checkCommand() *cobra.Command {
	var options reconcile.CheckOptions
	command := &cobra.Command{
		Use: "check", Short: "Check that the hosts are fit for the cluster, and change nothing", Args: takes(0, 0),
		Long: `Check that the hosts are fit for the cluster, and change nothing.

It looks at the login, sudo, the system, cgroups, disks, memory, the clock, ports in use,
firewalls between the hosts, routes, machine IDs and traces of other installers. It needs no state.

What cannot work is a failure, and the exit code is then 1. What is only unwise is a warning.`,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.needFileOrRepo(options.File); err != nil {
				return err
			}
			a.flags.needNoState()
			return a.with(func(r *reconcile.Reconciler) error {
				report, err := r.Check(command.Context(), options)
				if err != nil {
					return err
				}
				err = show(a, report, func(page *page) { page.check(report) })
				if err != nil || report.Count(preflight.Failed) == 0 {
					return err
				}
				if lacksHostKeys(report) {
					fmt.Fprintf(a.errOut, "keelson: `%s` shows and records the keys of all new hosts at once\n",
						trustHint(options.File))
				}
				if a.flags.options.SSH.AcceptNewHostKeys {
					fmt.Fprintln(a.errOut, "keelson: check records no host key, even with --accept-new-host-keys")
				}
				return exitFailed
			})
		},
	}
	command.Flags().StringVar(&options.File, "file", "",
		"check the hosts of this uncommitted `file` in place of the commit's")
	return command
}

func lacksHostKeys(report *preflight.Report) bool {
	for _, host := range report.Hosts {
		for _, finding := range host.Findings {
			if strings.Contains(finding.Problem, ssh.ErrHostKey.Error()) {
				return true
			}
		}
	}
	return false
}

func trustHint(file string) string {
	if file == "" {
		return "keelson trust"
	}
	return "keelson trust --file " + quote.Shell(file)
}

func (p *page) check(report *preflight.Report) {
	rows := [][]string{{"HOST", "RESULT", "CHECK", "FINDING"}}
	for _, host := range report.Hosts {
		if len(host.Findings) == 0 {
			rows = append(rows, []string{host.Name, string(host.Result), "all", host.Machine})
		}
		for _, finding := range host.Findings {
			// What sudo or a shell has said may run over several lines.
			problem := strings.Join(strings.Fields(finding.Problem), " ")
			rows = append(rows, []string{host.Name, string(finding.Result), string(finding.Check), problem}, []string{
				"", "", "", "→ " + finding.Remedy,
			})
		}
	}
	p.table("", rows)
	failed, warned := report.Count(preflight.Failed), report.Count(preflight.Warning)
	p.linef("\nChecked %s%s: %d ok, %d with warnings, %d failed.", phrase.Count(len(report.Hosts), "host"),
		view.AtCommit(report.Commit), report.Count(preflight.OK), warned, failed)
}
