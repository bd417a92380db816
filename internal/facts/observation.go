package facts

// Observation is all that one look at a cluster found.
type Observation struct {
	Hosts map[Endpoint]Host
	Etcd  Etcd
	// Nodes is nil when the API did not answer, and APIProblem then says why.
	Nodes      map[string]Node
	APIProblem string
	Storage    Storage
	// Objects holds a digest of Keelson's fields in each add-on object that exists, by ObjectKey. It is nil when unknown.
	Objects map[ObjectKey]string
	// Images lists the checksums of the image archives that are on offer, by architecture.
	Images map[string][]string
}

// ObjectKey names a Kubernetes object. It converts to and from state.ObjectID.
type ObjectKey struct{ Group, Kind, Namespace, Name string }
