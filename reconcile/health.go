package reconcile

import "keelson.dev/keelson/internal/facts"

// whyDown says why a running cluster does not work, if it does not.
func whyDown(seen facts.Observation) string {
	switch {
	case !seen.Etcd.Quorum:
		return "etcd has no quorum; bring its members back, or run `keelson snapshot restore`"
	case seen.Nodes == nil:
		return "the Kubernetes API does not answer: " + seen.APIProblem
	}
	return ""
}
