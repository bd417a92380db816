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
	// Objects holds the state's add-on objects, and leaves out those that are known not to exist. Releases does the
	// same for its Helm releases, and those that new add-ons name. Both are nil when none was looked at.
	Objects  map[state.ObjectID]Observed[Object]
	Releases map[state.ReleaseID]Observed[Release]
	// Dependents has, for the objects that were asked about, the volume claims and the like that Kubernetes would
	// delete with each.
	Dependents map[state.ObjectID]Observed[[]state.ObjectID]
	// OldKubeProxy is read only during an adoption.
	OldKubeProxy Observed[OldKubeProxy]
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

// Object is an add-on's object in the cluster.
type Object struct {
	UID string
	// Fields is a digest of the fields that Keelson owns.
	Fields string
	// AppliedByKeelson and AppliedByHelm name its field managers. Keelson is the second in a release.
	AppliedByKeelson, AppliedByHelm bool
	// Origin is what the object's field managers suggest, where they leave no doubt.
	Origin state.Origin
	// Release is the one that Helm's annotations name, and Hook is set on a release's hook.
	Release state.ReleaseID
	Hook    bool
	// Unready says why it is not ready, if that was asked. Failed is set when waiting cannot help.
	Unready string
	Failed  bool
	// Unfinished is set on a Pod that has not ended well, if its readiness was asked.
	Unfinished bool
	// Replicas is what a workload is scaled to, if its readiness was asked.
	Replicas int
}

// Release is the last revision of a Helm release.
type Release struct {
	Revision int
	Deployed bool
}

// Member gives the facts of one of the cluster's hosts, and whether the machine at its address has shown its marker.
func (o Observation) Member(current *state.State, name string) (Host, bool) {
	have := o.Hosts[EndpointOf(current.Hosts[name].Entry)]
	return have, have.Is(current.Cluster.ID, name)
}
