package facts

import "keelson.dev/keelson/state"

// Observation is all that one look at a cluster found.
type Observation struct {
	Hosts map[Endpoint]Host
	Etcd  Etcd
	// Nodes is nil when the API did not answer, and APIProblem then says why.
	Nodes      map[string]Node
	APIProblem string
	Storage    Storage
	// Pods has those of the Nodes that were asked about, which are those that a plan means to drain.
	Pods map[string]Observed[Pods]
	// BrokenLogins says, by host, why the followed commit's login fails where the accepted one works.
	BrokenLogins map[string]string
	// Objects holds a digest of Keelson's fields in each of the state's add-on objects, and leaves out those that
	// are known not to exist. It is nil when none was looked at.
	Objects map[ObjectKey]Observed[string]
	// Images lists the checksums of the image archives that are on offer, for each architecture that a host has.
	Images map[string]Observed[[]string]
}

// NoCluster is the observation of machines on which no cluster runs yet, or any more.
func NoCluster(hosts map[Endpoint]Host) Observation {
	const why = "there is no cluster"
	return Observation{
		Hosts: hosts, Etcd: Etcd{Quorum: Known(false), Problem: why}, APIProblem: why, Storage: NoStorage(),
	}
}

// ObjectKey names a Kubernetes object. It converts to and from state.ObjectID.
type ObjectKey struct{ Group, Kind, Namespace, Name string }

// Member gives the facts of one of the cluster's hosts, and whether the machine at its address has shown its marker.
func (o Observation) Member(current *state.State, name string) (Host, bool) {
	have := o.Hosts[EndpointOf(current.Hosts[name].Entry)]
	return have, have.Is(current.Cluster.ID, name)
}
