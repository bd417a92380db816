package component

import (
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
	etcdCAPath   = PKIDir + "/etcd/ca.crt"
)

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
	args := flags{
		"name":                        host.Name,
		"data-dir":                    dataDir,
		"listen-client-urls":          clientURL(host.InternalAddress) + ",https://127.0.0.1:2379",
		"advertise-client-urls":       clientURL(host.InternalAddress),
		"listen-peer-urls":            facts.PeerURL(host.InternalAddress),
		"initial-advertise-peer-urls": facts.PeerURL(host.InternalAddress),
		"listen-metrics-urls":         "http://127.0.0.1:2381",
		"client-cert-auth":            "true",
		"cert-file":                   leaf.CertificatePath(),
		"key-file":                    leaf.KeyPath(),
		"trusted-ca-file":             etcdCAPath,
		"peer-client-cert-auth":       "true",
		"peer-cert-file":              leaf.CertificatePath(),
		"peer-key-file":               leaf.KeyPath(),
		"peer-trusted-ca-file":        etcdCAPath,
		"logger":                      "zap",
		// The default only from 3.5. Without it, a member that comes back unseats the leader.
		"pre-vote": "true",
	}
	guard := newFile(ScriptDir+"/etcd-guard", 0o755,
		render("etcd-guard.sh", struct{ DataDir, Bootstrap string }{dataDir, BootstrapPath}))
	binaries := etcdBinaries(machine.EtcdVersion)
	custom := tuneEtcd(l.custom(machine, Etcd), machine.EtcdVersion)
	unit := service{
		Description: "etcd", Program: binaries[0].Path(), Args: args.with(Etcd, custom), Critical: true,
		Unit: []string{"RequiresMountsFor=" + quote.Unit(dataDir)},
		Service: []string{
			"EnvironmentFile=-" + BootstrapPath,
			"ExecStartPre=" + guard.Path + " before",
			"ExecStartPost=" + guard.Path + " after",
		},
	}
	if machine.System.Arch == "arm64" && machine.EtcdVersion.Minor == 4 {
		unit.Service = append(unit.Service, "Environment=ETCD_UNSUPPORTED_ARCH=arm64")
	}
	return Component{
		Version: machine.EtcdVersion, Binaries: binaries, Leaves: []Leaf{leaf},
		Files: []File{
			unit.file(Etcd, machine), l.etcdCA(), guard.passive(),
			secretFile(EtcdKeysPath, l.Keys.Encode(pki.EtcdCA)).passive(),
		},
	}
}
