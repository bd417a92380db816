package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"text/tabwriter"

	"keelson.dev/keelson/test/internal/lab"
)

// up starts the hosts, and carries out orders for them until ctx ends.
func up(ctx context.Context, names []string) (err error) {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("%s is named twice: give each host its own name", name)
		}
	}
	l, err := lab.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", lab.ControlSocket)
	if err != nil {
		return err
	}
	defer listener.Close()
	hosts, err := l.Start(ctx, names...)
	if err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, h := range hosts {
		fmt.Fprintf(table, "%s\t%s\n", h.Name, h.Address)
	}
	fmt.Fprintf(table, "\nuser\tops\nssh-key\t%s\nknown-hosts\t%s\nartifacts\t%s\nkubectl\t%s\n\n",
		l.SSHKey(), l.KnownHosts(), l.Artifacts(), l.Kubectl())
	fmt.Fprintln(table, "The lab is up. Interrupt it to remove the hosts.")
	if err := table.Flush(); err != nil {
		return err
	}
	return serve(ctx, listener, hosts)
}
