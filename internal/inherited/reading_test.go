package inherited_test

import (
	"encoding/base64"
	"path"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/inheritedtest"
	"keelson.dev/keelson/spec"
)

func TestFlagsAreReadInEveryForm(t *testing.T) {
	expect.Same(t, inherited.Flags{
		"v": {"2"}, "node-ip": {"a"}, "on": {"true"}, "gates": {"A=true,B=false", "C=true"}, "log": {"-"}, "none": {""},
	}, inherited.ParseFlags(strings.Fields(
		"kubelet -v 2 --node_ip=a --on --gates=A=true,B=false --gates C=true --log - --none=")))
}

func TestAReportThatIsCutShortIsRefusedUnquoted(t *testing.T) {
	for _, report := range []string{"", "file aHVudGVyMg==\n", "file hunter2!\nend\n"} {
		err := inherited.NewReading(spec.Host{}).Add(report)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", report, err)
		}
	}
}

func TestKubespraysEtcdIsReadFromItsVariables(t *testing.T) {
	seen := inheritedtest.Open(t, "kubespray").Inspect()
	host, _ := seen.Host("e-1")
	member, _ := seen.Member(host)
	expect.Same(t, []string{"kubespray", "etcd1", "/var/lib/etcd", "198.51.100.31"},
		[]string{string(seen.Installer()), member.Name, host.EtcdDataDir(), seen.Address(host).String()})
	expect.Same(t, 0, len(host.Components[spec.ComponentEtcd].Env))
}

func TestTheKeysOfLeavesStayOnTheHost(t *testing.T) {
	r := inheritedtest.Open(t, "kubeadm")
	leaves := []string{"apiserver.key", "front-proxy-client.key", "etcd/server.key", "../scheduler.conf"}
	for _, leaf := range leaves {
		r.Add(path.Join("cp-1/etc/kubernetes/pki", leaf), "secret")
	}
	files := r.Inspect().Hosts[0].Files
	for _, leaf := range leaves {
		if files[path.Join("/etc/kubernetes/pki", leaf)] != nil {
			t.Errorf("%s was read", leaf)
		}
	}
}

func TestAContainersDataIsFoundOnTheHost(t *testing.T) {
	report := "process"
	for _, field := range []string{
		"etcd", "7", "container", "", "etcd\x00--data-dir=/var/lib/rancher/etcd/\x00", "", `{"Name": "/etcd",
		"Config": {"Image": "mirrored-coreos-etcd:v3.5.12"},
		"Mounts": [{"Source": "/var/lib/etcd", "Destination": "/var/lib/rancher/etcd/"}]}`,
	} {
		report += " " + base64.StdEncoding.EncodeToString([]byte(field))
	}
	reading := inherited.NewReading(spec.Host{})
	expect.OK(t, reading.Add(report+"\nend\n"))
	host := reading.Host()
	etcd := host.Components[spec.ComponentEtcd]
	expect.Same(t, []string{"etcd", "3.5.12", "/var/lib/etcd"},
		[]string{etcd.Source, etcd.Version.String(), host.EtcdDataDir()})
}
