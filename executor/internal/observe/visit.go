package observe

import (
	"context"
	"io"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

// Visit gives the machine at an entry, which is not probed and takes no part in observations.
func (f *Fleet) Visit(entry spec.Host) *machine.Machine {
	return machine.New(f.pool.Host(targetOf(entry)), facts.Host{})
}

// Logs asks only this host, and does not probe it, so that it works on one that is ill.
func (f *Fleet) Logs(ctx context.Context, entry spec.Host, query machine.LogQuery, to io.Writer) error {
	return f.Visit(entry).Logs(ctx, query, to)
}

// ReadFile is for a host that has not been probed. It gives nothing for a file that is not there.
func (f *Fleet) ReadFile(ctx context.Context, entry spec.Host, path string) ([]byte, error) {
	return f.Visit(entry).ReadFile(ctx, path)
}

// Shell logs in to a host for a person.
func (f *Fleet) Shell(ctx context.Context, entry spec.Host, shell ssh.Shell) (status int, err error) {
	return f.pool.Host(targetOf(entry)).Shell(ctx, shell)
}
