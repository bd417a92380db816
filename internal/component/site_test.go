package component_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestVariablesStandInAFileThatOnlyRootReads(t *testing.T) {
	for _, name := range []component.Name{
		component.Etcd, component.APIServer, component.ControllerManager, component.Scheduler, component.Kubelet,
		component.KubeProxy, component.Containerd,
	} {
		keys := fmt.Sprintf(`components: {%s: {extraEnv: {A: {fromEnv: KEELSON_SECRET_A}, B: '"$C\ %%h'}}}`, name)
		w := newWorld(keys)
		file := w.file(name, string(name)+".env")
		expect.Same(t, "A=\"token\n\"\n"+`B="\"\$C\\ %h"`+"\n", string(file.Content))
		expect.Same(t, 0o600, file.Mode)
		expect.Same(t, 1, strings.Count(describe(w.all()), "\nEnvironmentFile="+file.Path+"\n"))
		host := newWorld("").installed()
		w.machine.System.ContainerdConfig = host.System.ContainerdConfig
		expect.Same(t, string(name), summary(w.fix(&host)))

		w = newWorld(keys)
		w.Secrets["KEELSON_SECRET_A"] = "hunter2\r\n"
		_, err := w.Render(name, w.machine)
		expect.Same(t, true, strings.Contains(fmt.Sprint(err), "carriage return"))
		expect.Same(t, false, strings.Contains(fmt.Sprint(err), "hunter2"))
	}
}

// etcd does not start with a flag and its variable.
func TestNoFlagOfKeelsonsCanBeGivenToEtcdAsAVariable(t *testing.T) {
	for minor := 4; minor <= 7; minor++ {
		w := newWorld("profile: cis")
		w.machine.EtcdVersion = spec.Version{Major: 3, Minor: minor, Patch: 20}
		for _, flag := range regexp.MustCompile(`--([-a-z]+)=`).FindAllSubmatch(
			w.file(component.Etcd, ".service").Content, -1) {
			variable := "ETCD_" + strings.ToUpper(strings.ReplaceAll(string(flag[1]), "-", "_"))
			text := clusterFile + "components: {etcd: {extraEnv: {" + variable + ": a}}}"
			if _, err := spec.Parse("cluster.yaml", []byte(text)); err == nil {
				t.Errorf("the cluster file can set %s; list its flag in spec's etcdFlagsInUse", variable)
			}
		}
	}
}

func TestAPrivateFileThatOthersCanReadIsClosedWithoutARestart(t *testing.T) {
	w := newWorld("")
	host := w.installed()
	host.Exposed = []string{"/etc/kubernetes/kubelet.conf", component.ContainerdConfigPath, component.MarkerPath}
	expect.Same(t, "(kubelet)", summary(w.fix(&host)))
	expect.Same(t, "", summary(w.fix(&host)))
}

func TestTheProfileLeavesTheFilesOwnSettings(t *testing.T) {
	server := func(flags, admission string) string {
		w := newWorld("profile: cis\ncomponents: {kube-apiserver: {extraArgs: {" + flags + "}, " +
			"files: [{path: /etc/own/admission.yaml, source: admission.yaml}]}}")
		w.Files["admission.yaml"] = []byte(admission)
		return describe([]component.Component{w.render(component.APIServer)})
	}
	const (
		flag   = "admission-control-config-file: /etc/own/admission.yaml"
		header = "\uFEFFapiVersion: apiserver.config.k8s.io/v1\r\nkind: AdmissionConfiguration\r\n"
	)
	for _, c := range []struct {
		flags, admission, lacks string
		has                     []string
	}{
		{"audit-policy-file: /a, audit-log-maxage: 90", "", "audit-policy.yaml", []string{"maxage=90", "maxsize=100"}},
		{"disable-admission-plugins: DenyServiceExternalIPs", "", "NodeRestriction,Deny", nil},
		{flag, header + "plugins: [{name: EventRateLimit, path: limits.yaml}]", "config-file=/etc/own", []string{
			"path: /etc/own/limits.yaml", "enforce: baseline", "config-file=" + component.AdmissionPath,
		}},
		{flag, header + "plugins: [{name: PodSecurity, path: a}]", "baseline", []string{"config-file=/etc/own"}},
		{flag, "plugins: [", "baseline", []string{"config-file=/etc/own"}},
		{"admission-control-config-file: /etc/hooked", "", "baseline", []string{"config-file=/etc/hooked"}},
	} {
		got := server(c.flags, c.admission)
		if strings.Contains(got, c.lacks) {
			t.Errorf("with %s, the server gets %s", c.flags, c.lacks)
		}
		for _, want := range c.has {
			if !strings.Contains(got, want) {
				t.Errorf("with %s, the server lacks %s", c.flags, want)
			}
		}
	}
}

func TestEtcdGetsNoCiphersWithOnlyTLS13(t *testing.T) {
	w := newWorld("components: {etcd: {extraArgs: {tls-min-version: TLS1.3}}}")
	expect.Same(t, false, strings.Contains(string(w.file(component.Etcd, ".service").Content), "cipher"))
}
