package executor

import (
	"context"

	"keelson.dev/keelson/executor/internal/inspect"
	"keelson.dev/keelson/internal/inherited"
)

// InspectQuery says where an inspection looks.
type InspectQuery = inspect.Query

// Inspect reads a cluster that another installer has made, and changes nothing. It fails only when the context ends:
// a host, an API or an etcd that does not answer is a part of the result.
func (e *Executor) Inspect(ctx context.Context, query InspectQuery) (*inherited.Inspection, error) {
	return inspect.Cluster(ctx, e.Fleet, query)
}
