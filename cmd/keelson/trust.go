package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/reconcile"
)

const trustHelp = `Show the SSH fingerprints of hosts or bastions, ask, and record their keys in known_hosts.

With no HOST, it takes every host and bastion of the cluster file that has no entry yet.
A key that has changed is replaced only for a HOST that you name, and only when you confirm it
at a terminal or give its --fingerprint; --yes is not enough.`

func (a *app) trustCommand() *cobra.Command {
	var options reconcile.TrustOptions
	var expected string
	command := &cobra.Command{
		Use: "trust [HOST...]", Short: "Show the SSH fingerprints of new hosts, and record their keys", Long: trustHelp,
		Args: noEmptyHost,
		RunE: func(command *cobra.Command, args []string) error {
			options.Hosts = lowered(args)
			if expected != "" && len(options.Hosts) != 1 {
				return usagef("--fingerprint is that of one machine; name one HOST")
			}
			if err := a.needFileOrRepo(options.File); err != nil {
				return err
			}
			return a.with(func(r *reconcile.Reconciler) error {
				trusted, err := r.TrustHosts(command.Context(), options, func(keys []reconcile.HostKey) error {
					return a.confirmKeys(command.Context(), keys, expected)
				})
				if err != nil && len(trusted) == 0 {
					return err
				}
				write := func(page *page) { page.trusted(trusted) }
				if len(options.Hosts) == 1 {
					return show(a, trusted[0], write)
				}
				return errors.Join(err, show(a, append([]reconcile.HostKey{}, trusted...), write))
			})
		},
	}
	command.Flags().StringVar(&options.File, "file", "",
		"take the hosts of this uncommitted `file` in place of the commit's")
	command.Flags().StringVar(&expected, "fingerprint", "",
		"record the key without asking if it has this `SHA256:…` fingerprint")
	return command
}

func (a *app) confirmKeys(ctx context.Context, keys []reconcile.HostKey, expected string) error {
	switch expected {
	case "":
	case keys[0].Fingerprint:
		return nil
	default:
		return fmt.Errorf("%w: the machine at %s has the key %s, not %s",
			errDeclined, keys[0].Address, keys[0].Fingerprint, expected)
	}
	question := keysQuestion(keys)
	if !slices.ContainsFunc(keys, func(key reconcile.HostKey) bool { return len(key.Replaces) > 0 }) {
		return a.confirm(ctx, question, "yes")
	}
	// --yes was typed, or set in a variable, before anyone knew of the change.
	person := a.newInterview()
	if person == nil {
		return fmt.Errorf("%w: %s\nThere is no terminal to ask at, and --yes does not replace a key. "+
			"Name one HOST, and give the fingerprint from its console with --fingerprint", errDeclined, question)
	}
	return person.confirm(ctx, question, "yes")
}

func keysQuestion(keys []reconcile.HostKey) string {
	var rows [][]string
	for _, key := range keys {
		rows = append(rows, []string{key.Host, key.Address, key.Fingerprint})
	}
	var question page
	question.linef("These keys were presented:")
	question.table("  ", rows)
	for _, key := range keys {
		if len(key.Replaces) == 0 {
			continue
		}
		question.linef("The key of %s has changed. Unless it was reinstalled, this is another machine, "+
			"or someone is intercepting the connection.", key.Host)
		for _, old := range key.Replaces {
			question.linef("  old: %s", old)
		}
		question.linef("  new: %s", key.Fingerprint)
	}
	return quote.Printable(question.text.String()) +
		"To compare, run `for key in /etc/ssh/*.pub; do ssh-keygen -lf $key; done` on a machine's console."
}

func (p *page) trusted(keys []reconcile.HostKey) {
	if len(keys) == 0 {
		p.linef("Every host has an entry in known_hosts. To replace one, name its host.")
	}
	for _, key := range keys {
		p.linef("%s is trusted with the key %s.", key.Host, key.Fingerprint)
		if len(key.Replaces) > 0 {
			p.linef("Its key has changed: known_hosts had %s.", strings.Join(key.Replaces, ", "))
		}
	}
}
