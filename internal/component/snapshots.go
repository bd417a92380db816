package component

// SnapshotService is the unit that the timer starts.
const SnapshotService = "keelson-snapshots.service"

// SnapshotDir is outside Keelson's work directory, because snapshots outlive the host's
// membership. So it is named for the cluster: a later one must not take them for its own.
func SnapshotDir(clusterID string) string { return "/var/lib/etcd-snapshots/" + clusterID }

func (l *Layout) snapshots(machine Machine) Component {
	settings := l.Spec.Etcd.Snapshots
	script := newFile(ScriptDir+"/etcd-snapshot", 0o755, render("etcd-snapshot.sh", struct {
		Dir, Database, Host, Etcdctl, Tool string
		Keep                               int
	}{
		SnapshotDir(l.ClusterID), l.Spec.DataDirs.Etcd + "/member/snap/db", machine.Entry.Name,
		Binary{"etcd", machine.EtcdVersion, "etcdctl"}.Path(), EtcdTool(machine.EtcdVersion).Path(), settings.Keep,
	}))
	return Component{Files: []File{
		script.passive(),
		publicFile(UnitDir+"/"+SnapshotService, render("snapshots.service", script.Path)),
		publicFile(UnitDir+"/"+Snapshots.Unit(), render("snapshots.timer", settings.Schedule)),
	}}
}
