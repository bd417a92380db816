package carry

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

const rkeCiphers = " --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256," +
	"TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305," +
	"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"

// rkeDefaults are the values that RKE gives every cluster, and that none depends on.
var rkeDefaults = patterns{
	spec.ComponentEtcd: "--cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256," +
		"TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
	spec.ComponentAPIServer: "--audit-log-format=json --runtime-config=authorization.k8s.io/v1beta1=true" + rkeCiphers,
	spec.ComponentControllerManager: "--allow-untagged-cloud=true --enable-hostpath-provisioner=false " +
		"--node-monitor-grace-period=40s --v=2",
	spec.ComponentScheduler: "--v=2",
	spec.ComponentKubelet: "--event-qps=0 --fail-swap-on=false --make-iptables-util-chains=true --v=2 " +
		"--resolv-conf=/run/systemd/resolve/resolv.conf " +
		"--streaming-connection-idle-timeout=30m0s --volume-plugin-dir=/var/lib/kubelet/volumeplugins" + rkeCiphers,
	spec.ComponentKubeProxy: "--v=2",
}

const admissionFlag = "admission-control-config-file"

// settingsBesideRKE are those of a host or a file that must be the same for both on a host of RKE's.
func (s source) settingsBesideRKE(cluster *spec.Cluster) map[Name]setting {
	s.stripFiles()
	settings := s.settings(cluster)
	maps.DeleteFunc(settings, func(name Name, given setting) bool {
		// Pods do not outlast the change of runtime, and so need not keep their driver.
		return name == "cgroupDriver" || rkeDefaults.match(s.component, string(name)+"="+given.text)
	})
	return settings
}

// stripFiles leaves of the API server's files what has an effect. RKE writes them anew from its keys, with every empty
// field and every default.
func (s source) stripFiles() {
	for _, flag := range []string{"audit-policy-file", admissionFlag} {
		file := s.flags.Get(flag)
		var tree map[string]any
		if yaml.Unmarshal(s.files[file], &tree) != nil || tree == nil {
			continue
		}
		prune(tree)
		if flag == admissionFlag {
			plugins, _ := tree["plugins"].([]any)
			used := s.pluginsInUse(plugins)
			if len(used) == 0 {
				delete(s.flags, flag)
			}
			tree["plugins"] = used
		}
		s.files[file] = inherited.Content(encode(tree))
	}
}

// pluginsInUse leaves out the configuration of a plugin that is off, and one that says what holds without it.
func (s source) pluginsInUse(plugins []any) []json.RawMessage {
	const privileged = `{"configuration":{"apiVersion":"pod-security.admission.config.k8s.io/v1",` +
		`"defaults":{"enforce":"privileged","enforce-version":"latest"},"kind":"PodSecurityConfiguration"},` +
		`"name":"PodSecurity"}`
	limits := slices.Contains(s.flags.List("enable-admission-plugins"), "EventRateLimit")
	var used []json.RawMessage
	for _, plugin := range plugins {
		text := encode(plugin)
		if text != privileged && (limits || !strings.Contains(text, `"name":"EventRateLimit"`)) {
			used = append(used, json.RawMessage(text))
		}
	}
	slices.SortFunc(used, slices.Compare)
	return used
}

// prune deletes the keys that hold nothing, at any depth, and reports whether the value is left with nothing.
func prune(value any) (empty bool) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, child any) bool { return prune(child) })
		return len(value) == 0
	case []any:
		for _, item := range value {
			prune(item)
		}
		return len(value) == 0
	}
	return value == nil || value == ""
}
