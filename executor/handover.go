package executor

import (
	"context"

	"keelson.dev/keelson/executor/internal/run/handover"
	"keelson.dev/keelson/executor/internal/wait"
	"keelson.dev/keelson/spec"
)

// FinishObstacles lists what in the Kubernetes API would stop `adopt finish`, each with its remedy. It follows Observe,
// and is only for a finish that has not begun.
func (e *Executor) FinishObstacles(ctx context.Context, cluster *spec.Cluster) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, wait.SettleLimit)
	defer cancel()
	return handover.Obstacles(ctx, e.Kube, cluster)
}
