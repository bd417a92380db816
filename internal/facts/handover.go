package facts

// OldKubeProxy is the DaemonSet of the installer whose cluster is being adopted.
type OldKubeProxy struct {
	Exists bool
	// KeptOff lists the Nodes that it leaves to Keelson's unit.
	KeptOff []string
	// Unsettled is set when someone has edited what Keelson had set, or it is halfway back to what it was.
	Unsettled bool
}
