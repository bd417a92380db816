package component

import (
	"cmp"
	"net/netip"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
)

// Files of the etcd role that others need to name.
const (
	// BootstrapPath holds the flags of a member's first start. It is gone once
	// the member has data, and after a reboot, so that no member ever starts twice on none.
	BootstrapPath = "/run/keelson-etcd-bootstrap"
	// EtcdKeysPath holds etcd's CA, for a recovery of the state.
	EtcdKeysPath = ConfigDir + "/etcd-keys.json"
	// EtcdCertificatePath names the address that the member listens on.
	EtcdCertificatePath = etcdPKIDir + "/server.crt"
	etcdCAPath          = etcdPKIDir + "/ca.crt"
	etcdPKIDir          = PKIDir + "/etcd"
)

// With profile: cis, etcd runs as a user of its own. The keys under PKIDir stay root's, so that renewals, snapshots
// and restores need not know; before each start, the guard hands that user the data and a copy of its keys.
const (
	etcdUser = "etcd"
	// etcdKeyDirName is a directory under /run that systemd keeps for as long as etcd runs.
	etcdKeyDirName = "keelson-etcd"
	// EtcdLentPath exists while the data may be that user's.
	EtcdLentPath = WorkDir + "/etcd-lent"
)

// etcdGuard is what the script before and after etcd's start is made from.
type etcdGuard struct {
	DataDir, Bootstrap, Lent, User string
	// KeyDir is empty where etcd runs as root.
	KeyDir, PKIDir string
	// Files are those that the cluster file gives etcd.
	Files []spec.File
}

// EtcdTool is the program that checks and restores snapshots for a release of etcd.
func EtcdTool(version spec.Version) Binary {
	if version.Compare(spec.Version{Major: 3, Minor: 5}) < 0 {
		return Binary{"etcd", version, "etcdctl"}
	}
	return Binary{"etcd", version, "etcdutl"}
}

func etcdBinaries(version spec.Version) []Binary {
	binaries := []Binary{{"etcd", version, "etcd"}, {"etcd", version, "etcdctl"}}
	if tool := EtcdTool(version); tool != binaries[1] {
		binaries = append(binaries, tool)
	}
	return binaries
}

func clientURL(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, facts.EtcdClientPort).String()
}

func (l *Layout) etcdCA() File { return publicFile(etcdCAPath, l.Keys.Rings[pki.EtcdCA].Bundle()) }

func (l *Layout) etcd(machine Machine) Component {
	host, dataDir := machine.Entry, l.Spec.DataDirs.Etcd
	leaf := l.leaf("etcd/server", pki.Leaf{
		Authority: pki.EtcdCA, CommonName: host.Name, Client: true,
		Names: []string{host.Name, host.InternalAddress.String(), "localhost", "127.0.0.1"},
	}).servedAt(facts.EtcdClientPort)
	custom := tuneEtcd(l.custom(machine, Etcd), machine.EtcdVersion)
	guarding := etcdGuard{
		DataDir: dataDir, Bootstrap: BootstrapPath, Lent: EtcdLentPath, User: etcdUser, PKIDir: etcdPKIDir,
		Files: custom.Files,
	}
	keyDir, user, asRoot := etcdPKIDir, "", ""
	if l.hardened() {
		keyDir, user, asRoot = "/run/"+etcdKeyDirName, etcdUser, "+"
		guarding.KeyDir = keyDir
	}
	args := flags{
		"name":                        cmp.Or(machine.Member.Name, host.Name),
		"data-dir":                    dataDir,
		"listen-client-urls":          clientURL(host.InternalAddress) + ",https://127.0.0.1:2379",
		"advertise-client-urls":       clientURL(host.InternalAddress),
		"listen-peer-urls":            facts.PeerURL(host.InternalAddress),
		"initial-advertise-peer-urls": facts.PeerURL(host.InternalAddress),
		"listen-metrics-urls":         "http://127.0.0.1:2381",
		"client-cert-auth":            "true",
		"cert-file":                   keyDir + "/server.crt",
		"key-file":                    keyDir + "/server.key",
		"trusted-ca-file":             keyDir + "/ca.crt",
		"peer-client-cert-auth":       "true",
		"peer-cert-file":              keyDir + "/server.crt",
		"peer-key-file":               keyDir + "/server.key",
		"peer-trusted-ca-file":        keyDir + "/ca.crt",
		"logger":                      "zap",
		// The default only from 3.5. Without it, a member that comes back unseats the leader.
		"pre-vote": "true",
	}
	guard := newFile(ScriptDir+"/etcd-guard", 0o755, render("etcd-guard.sh", guarding))
	binaries := etcdBinaries(machine.EtcdVersion)
	unit := service{
		Description: "etcd", Program: binaries[0].Path(), Args: args.with(Etcd, custom), Critical: true,
		Unit: []string{"RequiresMountsFor=" + quote.Unit(dataDir)},
		Service: []string{
			"EnvironmentFile=-" + BootstrapPath,
			"ExecStartPre=" + asRoot + guard.Path + " before",
			"ExecStartPost=" + asRoot + guard.Path + " after",
		},
	}
	if user != "" {
		unit.Service = append(unit.Service, "User="+user, "Group="+user, "NoNewPrivileges=yes",
			"RuntimeDirectory="+etcdKeyDirName, "RuntimeDirectoryMode=0700")
	}
	if machine.System.Arch == "arm64" && machine.EtcdVersion.Minor == 4 {
		unit.Service = append(unit.Service, "Environment=ETCD_UNSUPPORTED_ARCH=arm64")
	}
	return Component{
		Version: machine.EtcdVersion, Binaries: binaries, Leaves: []Leaf{leaf}, User: user,
		Files: []File{
			l.unit(Etcd, machine, unit), l.etcdCA(), guard.passive(),
			privateFile(EtcdKeysPath, l.Keys.Encode(pki.EtcdCA)).passive(),
		},
	}
}
