package facts

import "keelson.dev/keelson/spec"

// Pod is a pod that has not ended. What a drain would do to it is unset where a drain leaves it alone.
type Pod struct {
	// Name is NAMESPACE/NAME.
	Name string
	// Unmanaged is set when it has no controller, so that nothing would make it anew.
	Unmanaged bool
	// EmptyDir is set when it has data on disk or in memory that goes with it.
	EmptyDir bool
	// Unplaceable is set when no Node that stays would take it, by their taints and its selectors.
	Unplaceable bool
	// MilliCPU and Memory are its requests.
	MilliCPU, Memory int64
}

// Pods are those of one Node.
type Pods []Pod

// Room is what they take of their Node.
func (p Pods) Room() spec.Room {
	taken := spec.Room{Pods: int64(len(p))}
	for _, pod := range p {
		taken.MilliCPU += pod.MilliCPU
		taken.Memory += pod.Memory
	}
	return taken
}

// Unmanaged names the pods with no controller.
func (p Pods) Unmanaged() []string { return p.names(func(pod Pod) bool { return pod.Unmanaged }) }

// WithEmptyDir names the pods whose data goes with them.
func (p Pods) WithEmptyDir() []string { return p.names(func(pod Pod) bool { return pod.EmptyDir }) }

// Unplaceable names the pods that would have nowhere to run.
func (p Pods) Unplaceable() []string { return p.names(func(pod Pod) bool { return pod.Unplaceable }) }

func (p Pods) names(keep func(Pod) bool) (names []string) {
	for _, pod := range p {
		if keep(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}
