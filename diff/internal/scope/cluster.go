package scope

import (
	"keelson.dev/keelson/diff/internal/obstacle"
	"keelson.dev/keelson/diff/internal/world"
	"keelson.dev/keelson/internal/quorum"
)

// NoWrites is an obstacle to work that needs etcd to take writes, as all changes through the API do.
func NoWrites(w *world.World) obstacle.Obstacle { return obstacle.Of(quorum.Writable(w.Etcd)) }

// NoQuorum is an obstacle to starting an API server, which also needs etcd to take writes.
func NoQuorum(w *world.World) obstacle.Obstacle {
	switch {
	case w.Etcd.QuorumLost():
		return obstacle.WaitingFor("etcd has no quorum")
	case !w.Etcd.HasQuorum():
		return obstacle.Of(quorum.Present(w.Etcd))
	}
	return NoWrites(w)
}

// NodesUnknown is an obstacle to work on Nodes, which must be both read and written.
func NodesUnknown(w *world.World) obstacle.Obstacle {
	if w.Nodes == nil {
		return obstacle.WaitingFor("the Kubernetes API does not answer (%s)", w.In.Seen.APIProblem)
	}
	return NoWrites(w)
}
