package component

// Directory is a place where a host must be able to write.
type Directory struct {
	Path string
	// Programs are run from it.
	Programs  bool
	NodesOnly bool
}

// FixedDirs lists those that the cluster file cannot move, and that hosts may have on disks of their own.
func FixedDirs() []Directory {
	return []Directory{
		{Path: BinaryDir, Programs: true, NodesOnly: true},
		{Path: CNIDir, Programs: true, NodesOnly: true},
		{Path: ScriptDir, Programs: true, NodesOnly: true},
		{Path: KubernetesDir, NodesOnly: true},
		{Path: "/var/log/pods", NodesOnly: true},
		{Path: UnitDir},
		{Path: ConfigDir},
		{Path: WorkDir},
		{Path: "/run"},
	}
}
