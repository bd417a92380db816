package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"keelson.dev/keelson/reconcile"
)

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Inspect, save, recover and move the state",
		a.showCommand(), a.historyCommand(), a.backupCommand(), a.recoverCommand(), a.moveCommand(), a.encryptCommand())
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup [FILE]", Short: "Write the state and its secrets to one age-encrypted file, or to standard output", Args: takes(0, 1),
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
				var backup bytes.Buffer
				if err := r.Store().Backup(&backup, recipients...); err != nil {
					return err
				}
				if !toFile {
					_, err := backup.WriteTo(a.out)
					return err
				}
				if err := renameio.WriteFile(args[0], backup.Bytes(), 0o600); err != nil {
					return fmt.Errorf("cannot write the backup to %s: %w", args[0], err)
				}
				saved := struct {
					File string `json:"file"`
				}{args[0]}
				return show(a, saved, func(page *page) { page.linef("Saved the state and its keys to %s, encrypted.", saved.File) })
			})
		},
	}
}

func (a *app) recoverCommand() *cobra.Command {
	return &cobra.Command{
		Use: "recover [FILE]", Short: "Restore a backup, or without one, rebuild the state from the hosts", Args: takes(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				a.flags.needRepo()
			} else if len(a.flags.identities) == 0 {
				return usagef("a backup is encrypted; give --age-identity")
			}
			return a.with(func(r *reconcile.Reconciler) (err error) {
				if current, err := r.Store().Read(); err == nil && current.Cluster.Phase.Exists() {
					if err := a.confirm(command.Context(), "The state can be read, and would be set aside.", "yes"); err != nil {
						return err
					}
				}
				var found reconcile.Recovery
				if len(args) == 0 {
					found, err = r.RecoverFromHosts(command.Context())
				} else {
					found, err = a.recoverFile(r, args[0])
				}
				if err != nil {
					return err
				}
				return show(a, found, func(page *page) {
					page.linef("Recovered cluster %s with %s. `keelson plan` shows whether anything is due.", found.ClusterID, count(len(found.Hosts), "host"))
					page.warnings(found.Warnings)
				})
			})
		},
	}
}

func (a *app) recoverFile(r *reconcile.Reconciler, name string) (reconcile.Recovery, error) {
	if name == "-" {
		return r.RecoverBackup(a.in)
	}
	file, err := os.Open(name)
	if err != nil {
		return reconcile.Recovery{}, err
	}
	defer file.Close()
	return r.RecoverBackup(file)
}

func (a *app) moveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "move LOCATION", Short: "Move the state to another folder, or to git+URL#BRANCH", Args: takes(1, 1),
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
		Use: "encrypt", Short: "Encrypt the state's secrets, for --age-identity and --age-recipient alone", Args: takes(0, 0),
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
					page.linef("The secrets in %s are encrypted for:\n%s", r.Store(), indented(strings.Join(done.Readers, "\n")))
					page.warnings(done.Warnings)
				})
			})
		},
	}
}
