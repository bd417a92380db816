package main

import (
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Inspect, save, recover and move the state",
		a.showCommand(), a.historyCommand(), a.backupCommand(), a.recoverCommand(), a.moveCommand(), a.encryptCommand())
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup [FILE]", Short: "Write the state and its secrets to one age-encrypted file, or to standard output",
		Args: takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			recipients, err := a.flags.ageRecipients()
			toFile := len(args) == 1 && args[0] != "-"
			switch _, atTerminal := terminal(a.out); {
			case err != nil:
				return err
			case len(recipients) == 0:
				return usagef("a backup holds the cluster's keys, and is always encrypted; give --age-recipient")
			case !toFile && atTerminal:
				return usagef("name a file for the backup, or redirect standard output")
			}
			return a.with(func(r *reconcile.Reconciler) error {
				if !toFile {
					warnings, err := r.Backup(a.out)
					for _, warning := range warnings {
						notef(a.errOut, "keelson: %s", warning)
					}
					return err
				}
				warnings, err := r.SaveBackup(args[0])
				if err != nil {
					return err
				}
				saved := struct {
					File     string   `json:"file"`
					Warnings []string `json:"warnings,omitempty"`
				}{args[0], warnings}
				return show(a, saved, func(page *page) {
					page.linef("Saved the state and its keys to %s, encrypted and checked.", saved.File)
					page.warnings(saved.Warnings)
				})
			})
		},
	}
}

func (a *app) moveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "move LOCATION", Short: "Move the state to another directory, or to git+URL#BRANCH", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.with(func(r *reconcile.Reconciler) error {
				target, err := r.OpenState(args[0])
				if err != nil {
					return usageError{err}
				}
				moved, err := r.MoveState(target)
				if err != nil {
					return err
				}
				return show(a, moved, func(page *page) {
					page.linef("Moved the state to %s. Give that as --state from now on.", moved.To)
					page.warnings(moved.Warnings)
				})
			})
		},
	}
}

func (a *app) encryptCommand() *cobra.Command {
	return &cobra.Command{
		Use: "encrypt", Short: "Encrypt the state's secrets, for --age-identity and --age-recipient alone",
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if len(a.flags.identities) == 0 {
				return usagef("give --age-identity, the key that will open the secrets; `age-keygen` makes one")
			}
			return a.with(func(r *reconcile.Reconciler) error {
				done, err := r.EncryptState()
				if err != nil {
					return err
				}
				return show(a, done, func(page *page) {
					page.linef("The secrets in %s are encrypted for:\n%s",
						r.Store(), indented(strings.Join(done.Readers, "\n")))
					page.warnings(done.Warnings)
				})
			})
		},
	}
}
