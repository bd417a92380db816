package executor

import (
	"context"
	"time"

	"keelson.dev/keelson/executor/internal/inspect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// InspectQuery says where an inspection looks.
type InspectQuery = inspect.Query

// Inspect reads a cluster that another installer has made, and changes nothing. A host, an API or an etcd that does not
// answer is a part of the result, unless the query counts on that API.
func (e *Executor) Inspect(ctx context.Context, query InspectQuery) (*inherited.Inspection, error) {
	return inspect.Cluster(ctx, e.Fleet, query)
}

// Recover reads from the hosts all that is needed to rebuild their state, also in the middle of an adoption.
func (e *Executor) Recover(ctx context.Context, search Search) (*Recovered, error) {
	search.OldKeys = func(ctx context.Context, clusterID string, hosts []spec.Host) (*pki.Keys, error) {
		seen, err := e.Inspect(ctx, InspectQuery{Hosts: hosts})
		if err != nil {
			return nil, err
		}
		return seen.Keys(clusterID, time.Now())
	}
	return e.Fleet.Recover(ctx, search)
}
