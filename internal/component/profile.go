package component

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec"
)

// What profile: cis puts on a control-plane host.
const (
	// AdmissionPath holds the Pod Security defaults.
	AdmissionPath   = ConfigDir + "/admission.yaml"
	auditPolicyPath = ConfigDir + "/audit-policy.yaml"
	auditLogPath    = "/var/log/kubernetes/audit/audit.log"
)

// The Pod Security defaults of profile: cis.
const (
	// EnforcedLevel holds in namespaces that have no label of their own.
	EnforcedLevel = "baseline"
	// ExemptNamespace is where network plugins and storage drivers usually run.
	ExemptNamespace = "kube-system"
)

// strongCiphers are those of TLS 1.2 with forward secrecy and authenticated encryption, by the names that every
// release of etcd and Kubernetes knows. TLS 1.3 has no others.
const strongCiphers = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256," +
	"TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384," +
	"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305"

func (l *Layout) hardened() bool { return l.Spec.Profile == spec.ProfileCIS }

// hardenAPIServer adds the profile's flags, which the file's replace like any others, and gives the files for them.
func (l *Layout) hardenAPIServer(args flags, custom spec.Component) (files []File) {
	args["service-account-extend-token-expiration"] = "false"
	args["audit-log-path"] = auditLogPath
	args["audit-log-maxage"] = "30"
	args["audit-log-maxbackup"] = "10"
	args["audit-log-maxsize"] = "100"
	// The server does not start with a plugin on both lists.
	const externalIPs = "DenyServiceExternalIPs"
	if !strings.Contains(strings.Join(custom.ExtraArgs["disable-admission-plugins"], ","), externalIPs) {
		args["enable-admission-plugins"] += "," + externalIPs
	}
	if custom.ExtraArgs["audit-policy-file"] == nil {
		args["audit-policy-file"] = auditPolicyPath
		files = append(files, privateFile(auditPolicyPath, render("audit-policy.yaml", "")))
	}
	if admission, needed := l.admission(custom); needed {
		// It holds all that the file's own does.
		delete(custom.ExtraArgs, "admission-control-config-file")
		args["admission-control-config-file"] = admission.Path
		files = append(files, admission)
	}
	return files
}

type admissionConfig struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Plugins    []admissionPlugin `json:"plugins"`
}

type admissionPlugin struct {
	Name          string          `json:"name"`
	Path          string          `json:"path,omitempty"`
	Configuration json.RawMessage `json:"configuration,omitempty"`
}

// admission is the Pod Security defaults, after the plugins of the file's own admission configuration. The API server
// takes only one, so one that sets Pod Security itself, or that cannot be read here, stays as it is.
func (l *Layout) admission(custom spec.Component) (file File, needed bool) {
	config := admissionConfig{APIVersion: "apiserver.config.k8s.io/v1", Kind: "AdmissionConfiguration"}
	if own, named := custom.AdmissionFile(); named {
		if own == (spec.File{}) || yaml.UnmarshalStrict(own.Bytes(l.Files, l.Secrets), &config) != nil ||
			slices.ContainsFunc(config.Plugins, func(p admissionPlugin) bool { return p.Name == "PodSecurity" }) {
			return File{}, false
		}
		for i, plugin := range config.Plugins {
			if plugin.Path != "" && !path.IsAbs(plugin.Path) {
				config.Plugins[i].Path = path.Join(path.Dir(own.Path), plugin.Path)
			}
		}
	}
	config.Plugins = append(config.Plugins, admissionPlugin{
		Name:          "PodSecurity",
		Configuration: render("pod-security.json", struct{ Level, Exempt string }{EnforcedLevel, ExemptNamespace}),
	})
	// Every part has been read as YAML, or is a template's.
	text, _ := yaml.Marshal(config)
	return privateFile(AdmissionPath, text), true
}
