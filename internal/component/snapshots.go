package component

// Files of snapshots on an etcd host.
const (
	// SnapshotDir is not Keelson's work folder, because snapshots outlive the host's membership.
	SnapshotDir = "/var/lib/etcd-snapshots"
)

func (l *Layout) snapshots(machine Machine) Component {
	settings := l.Spec.Etcd.Snapshots
	script := newFile(ScriptDir+"/etcd-snapshot", 0o755, render("etcd-snapshot.sh", struct {
		Dir, Host, Etcdctl, Tool string
		Keep                     int
	}{
		SnapshotDir, machine.Entry.Name, Binary{"etcd", machine.EtcdVersion, "etcdctl"}.Path(),
		EtcdTool(machine.EtcdVersion).Path(), settings.Keep,
	}))
	return Component{Files: []File{
		script.passive(),
		publicFile(UnitDir+"/keelson-snapshots.service", render("snapshots.service", script.Path)),
		publicFile(UnitDir+"/"+Snapshots.Unit(), render("snapshots.timer", settings.Schedule)),
	}}
}
