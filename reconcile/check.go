package reconcile

import (
	"context"

	"keelson.dev/keelson/internal/preflight"
)

// CheckOptions say what to check.
type CheckOptions struct {
	// File is a cluster file to take in place of the commit.
	File string
}

// Check puts every host of the cluster file through the checks that a pass makes on new hosts.
// It reads no state and changes nothing, so it records no host key even with AcceptNewHostKeys.
func (r *Reconciler) Check(ctx context.Context, options CheckOptions) (*preflight.Report, error) {
	if r.options.SSH.AcceptNewHostKeys {
		strict := r.options
		strict.SSH.AcceptNewHostKeys = false
		other, err := New(strict)
		if err != nil {
			return nil, err
		}
		defer other.Close()
		return other.Check(ctx, options)
	}
	target, err := r.fileOrHead(ctx, options.File)
	if err != nil {
		return nil, err
	}
	fleet, err := r.executor()
	if err != nil {
		return nil, err
	}
	verdicts, err := fleet.Preflight(ctx, target.Spec)
	if err != nil {
		return nil, err
	}
	return &preflight.Report{Commit: target.Commit, Hosts: verdicts}, nil
}
