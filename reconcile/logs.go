package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

// ErrUnknownName is for a host or a component that the cluster does not have.
var ErrUnknownName = errors.New("unknown name")

// LogOptions say whose logs are wanted. Without a Component, those are all of the host's.
type LogOptions struct {
	Host, Component string
	Lines           int
	Follow          bool
}

// findHost gives the login that the state has for a host, and the accepted cluster file.
func (r *Reconciler) findHost(name string) (spec.Host, *spec.Cluster, error) {
	current, err := r.store.Read()
	if err != nil {
		return spec.Host{}, nil, err
	}
	if current.Accepted == nil {
		return spec.Host{}, nil, errNoCluster
	}
	cluster := current.Accepted.Spec
	if record, recorded := current.Hosts[name]; recorded {
		return record.Entry, cluster, nil
	}
	// A host whose join was rolled back has no record, and nor has one that waits for its cleanup.
	if entry, listed := cluster.Host(name); listed {
		return entry, cluster, nil
	}
	for _, cleanup := range current.Cluster.Cleanups {
		if cleanup.Host.Name == name {
			return cleanup.Host, cluster, nil
		}
	}
	return spec.Host{}, nil, fmt.Errorf("%w: %s is not a host of the cluster; `keelson state show` lists them",
		ErrUnknownName, name)
}

// Shell logs in to a host as a pass would, and returns the session's exit status. It needs none of the state's keys.
func (r *Reconciler) Shell(ctx context.Context, host string, shell ssh.Shell) (status int, err error) {
	entry, _, err := r.findHost(host)
	if err != nil {
		return 0, err
	}
	fleet, err := r.executor()
	if err != nil {
		return 0, err
	}
	if status, err = fleet.Shell(ctx, entry, shell); err != nil {
		return 0, fmt.Errorf("%s: %w", host, err)
	}
	return status, nil
}

// Logs copies from a host's journal, through the login that the state has for it. It needs none of the state's keys.
func (r *Reconciler) Logs(ctx context.Context, options LogOptions, to io.Writer) error {
	entry, cluster, err := r.findHost(options.Host)
	if err != nil {
		return err
	}
	query := executor.LogQuery{Lines: options.Lines, Follow: options.Follow}
	var names []string
	for _, name := range component.Names(cluster, entry.Roles) {
		if unit := name.LoggedAs(); unit != "" {
			names = append(names, string(name))
			if options.Component == "" || options.Component == string(name) {
				query.Units = append(query.Units, unit)
			}
		}
	}
	if len(query.Units) == 0 {
		return fmt.Errorf("%w: %s has no component %q; it has %s", ErrUnknownName, options.Host, options.Component,
			strings.Join(names, ", "))
	}
	fleet, err := r.executor()
	if err != nil {
		return err
	}
	if err := fleet.Logs(ctx, entry, query, to); err != nil && (ctx.Err() == nil || !options.Follow) {
		return fmt.Errorf("%s: %w", options.Host, err)
	}
	return nil
}
