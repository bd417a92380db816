package carry_test

import (
	"fmt"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/carry"
	"keelson.dev/keelson/spec"
)

// What RKE writes for the API server where its file is silent.
const (
	rkePolicy    = "{apiVersion: audit.k8s.io/v1, kind: Policy, metadata: {creationTimestamp: null}, rules: [%s]}"
	rkeAdmission = `{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [
  {name: EventRateLimit, path: "", configuration: {apiVersion: eventratelimit.admission.k8s.io/v1alpha1,
    kind: Configuration, limits: [{type: Server, qps: 5000, burst: 20000}]}},
  {name: PodSecurity, path: "", configuration: {apiVersion: pod-security.admission.config.k8s.io/v1,
    kind: PodSecurityConfiguration, %s}}]}`
	privileged = "defaults: {enforce: privileged, enforce-version: latest}, exemptions: {}"
	restricted = "defaults: {enforce: restricted, enforce-version: latest, audit: restricted, audit-version: latest, " +
		"warn: restricted, warn-version: latest}, exemptions: {namespaces: [ingress-nginx, kube-system]}"
)

// rkeHost has RKE's own flags that are neither paths of keys nor addresses, and then more.
func rkeHost(rules, security string, more map[spec.ComponentName]string) inherited.Host {
	host := inherited.Host{
		Entry: spec.Host{Name: "a"}, Installer: inherited.RKE, Components: map[spec.ComponentName]inherited.Component{},
		Files: map[string]inherited.Content{
			"/etc/kubernetes/audit-policy.yaml": fmt.Appendf(nil, rkePolicy, rules),
			"/etc/kubernetes/admission.yaml":    fmt.Appendf(nil, rkeAdmission, security),
		},
	}
	for name, flags := range map[spec.ComponentName]string{
		spec.ComponentEtcd: "--election-timeout=5000 --heartbeat-interval=500",
		spec.ComponentAPIServer: "--allow-privileged=true --anonymous-auth=false --authorization-mode=Node,RBAC " +
			"--service-account-issuer=rke --api-audiences=unknown --runtime-config=authorization.k8s.io/v1beta1=true " +
			"--requestheader-allowed-names=kube-apiserver-proxy-client --cloud-provider= " +
			"--enable-admission-plugins=NamespaceLifecycle,NodeRestriction,Priority " +
			"--admission-control-config-file=/etc/kubernetes/admission.yaml " +
			"--audit-policy-file=/etc/kubernetes/audit-policy.yaml " +
			"--audit-log-path=/var/log/kube-audit/audit-log.json " +
			"--audit-log-format=json --audit-log-maxage=30 --audit-log-maxbackup=10 --audit-log-maxsize=100",
		spec.ComponentControllerManager: "--terminated-pod-gc-threshold=1000 --node-monitor-grace-period=40s --v=2",
		spec.ComponentScheduler:         "--leader-elect=true --profiling=false --v=2",
		spec.ComponentKubelet: "--kubeconfig=/a --cluster-dns=10.43.0.10 --cgroup-driver=cgroupfs " +
			"--cgroups-per-qos=True --fail-swap-on=false --event-qps=0 --streaming-connection-idle-timeout=30m --v=2",
		spec.ComponentKubeProxy: "--healthz-bind-address=127.0.0.1 --cluster-cidr=10.42.0.0/16 --v=2",
	} {
		host.Components[name] = inherited.Component{
			Form:  inherited.Container,
			Flags: inherited.ParseFlags(strings.Fields("program " + flags + " " + more[name])),
		}
	}
	return host
}

func TestRKEsConvertedFileSaysWhatRKERuns(t *testing.T) {
	const metadata = "{level: Metadata}"
	for name, c := range map[string]struct {
		services string
		host     inherited.Host
		want     []carry.Name
	}{
		"the defaults": {"", rkeHost(metadata, privileged, nil), nil},
		"guards": {
			"kube-api: {pod_security_configuration: restricted, event_rate_limit: {enabled: true}}",
			rkeHost(metadata, restricted,
				map[spec.ComponentName]string{spec.ComponentAPIServer: "--enable-admission-plugins=EventRateLimit"}),
			nil,
		},
		"a policy": {
			"kube-api: {audit_log: {enabled: true, configuration: {max_age: 30, max_backup: 10, max_size: 100, " +
				"path: /var/log/kube-audit/audit-log.json, format: json, policy: " +
				"{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: None, resources: [{group: ''}]}]}}}}",
			rkeHost("{level: None, resources: [{}]}", privileged, nil), nil,
		},
		"systemd-resolved": {
			"", rkeHost(metadata, privileged, map[spec.ComponentName]string{
				spec.ComponentKubelet: "--resolv-conf=/etc/resolv.conf --resolv-conf=/run/systemd/resolve/resolv.conf",
			}), nil,
		},
		"a flag that overrides a key": {
			"kube-api: {always_pull_images: true, extra_args: {enable-admission-plugins: PodNodeSelector}}",
			rkeHost(metadata, privileged,
				map[spec.ComponentName]string{spec.ComponentAPIServer: "--enable-admission-plugins=PodNodeSelector"}),
			nil,
		},
		"an audit log with no path": {
			"kube-api: {audit_log: {enabled: true, configuration: {max_age: 30, max_backup: 10, max_size: 100}}}",
			rkeHost(metadata, privileged, map[spec.ComponentName]string{spec.ComponentAPIServer: "--audit-log-path="}),
			nil,
		},
		"flags that become keys": {
			"kubeproxy: {extra_args: {proxy-mode: ipvs, nodeport-addresses: primary}}, " +
				"scheduler: {extra_args: {kube-api-qps: 80}}",
			rkeHost(metadata, privileged, map[spec.ComponentName]string{
				spec.ComponentKubeProxy: "--proxy-mode=ipvs --nodeport-addresses=primary",
				spec.ComponentScheduler: "--kube-api-qps=80",
			}), nil,
		},
		"a file that is out of date": {
			"", rkeHost("{level: Request}", restricted,
				map[spec.ComponentName]string{spec.ComponentKubeProxy: "--proxy-mode=ipvs"}),
			[]carry.Name{"--admission-control-config-file", "--audit-policy-file", "mode"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			imported, err := spec.ImportRKE("cluster.yml", []byte("kubernetes_version: v1.32.4-rancher1-1\n"+
				"nodes: [{address: a, role: [etcd, controlplane, worker]}]\nservices: {"+c.services+"}"),
				spec.ImportOptions{})
			expect.OK(t, err)
			differences, losses := carry.Compare(&inherited.Inspection{Hosts: []inherited.Host{c.host}},
				carry.File{Spec: expect.Must(spec.Parse("cluster.yaml", imported.File))})
			var got []carry.Name
			for _, difference := range differences {
				got = append(got, difference.Name)
			}
			expect.Same(t, c.want, got)
			expect.Same(t, 0, len(losses))
		})
	}
}
