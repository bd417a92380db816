package importer

import (
	"cmp"
	_ "embed"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec/internal/source"
)

// What RKE gives the API server where its file asks for no more.
var (
	//go:embed rke/audit-policy.yaml
	rkeAuditPolicy string
	//go:embed rke/event-rate-limit.yaml
	rkeEventRateLimit string
	//go:embed rke/restricted.yaml
	rkeRestricted string
)

// rkeAuditLog carries the log that RKE keeps unless the file has this key and does not enable it.
func (c *cluster) rkeAuditLog(audit *source.Value, flags *flagSet, prefix string) {
	if !audit.Get("enabled").Bool(len(audit.Fields()) == 0) {
		audit.Take()
		return
	}
	const logDir = "/var/log/kube-audit"
	if _, bound := flags.binds[logDir]; !bound {
		flags.binds[logDir] = path.Join(prefix, logDir)
	}
	given := audit.Get("configuration")
	file, format, policy := given.Get("path"), given.Get("format"), given.Get("policy")
	if len(given.Fields()) > 0 && file.Text() == "" && !flags.has("audit-log-path") && !c.NewCluster {
		given.Note("carried, and without a path RKE keeps no log", "give audit-log-path once the cluster is adopted")
	} else {
		flags.imply("audit-log-path", cmp.Or(file.Text(), logDir+"/audit-log.json"), file)
	}
	if format.Text() != "" {
		flags.imply("audit-log-format", format.Text(), format)
	}
	for key, limit := range map[string]int{"max_age": 30, "max_backup": 10, "max_size": 100} {
		// RKE's limits hold only where the file configures nothing.
		if len(given.Fields()) > 0 {
			limit = given.Get(key).Int()
		}
		flags.imply("audit-log-"+strings.ReplaceAll(key, "_", ""), strconv.Itoa(limit), given.Get(key))
	}
	flags.implyFile("audit-policy-file", "audit-policy.yaml", cmp.Or(policy.YAML(), rkeAuditPolicy), policy)
}

// rkeAdmission makes one file of the three keys that configure admission plugins.
func (c *cluster) rkeAdmission(api *source.Value, flags *flagSet) {
	own, limit := api.Get("admission_configuration"), api.Get("event_rate_limit")
	level := api.Get("pod_security_configuration")
	overridden := flags.has(admissionPlugins) && !c.NewCluster
	enable := func(plugin string, key *source.Value) {
		switch {
		case !key.Bool(false):
		case !overridden:
			flags.extend(admissionPlugins, plugin, key)
		case !strings.Contains(flags.flags[admissionPlugins].last(), plugin):
			key.Note(NotCarried+", since RKE lets the flag "+admissionPlugins+" override it",
				"add "+plugin+" to that flag once the cluster is adopted")
		}
	}
	enable("AlwaysPullImages", api.Get("always_pull_images"))
	enable("EventRateLimit", limit.Get("enabled"))
	if flags.has(admissionFile) {
		for _, key := range []*source.Value{own, limit.Get("configuration"), level} {
			if !key.Blank() {
				key.Note(NotCarried, "the flag "+admissionFile+" overrides it, and is carried in its place")
			}
		}
		return
	}
	var config admissionConfig
	own.Get("apiVersion").Take()
	own.Get("kind").Take()
	for _, plugin := range own.Get("plugins").Items() {
		text := plugin.Get("configuration").YAML()
		if file := plugin.Get("path"); file.Text() != "" && text == "" {
			file.Refuse("this file is on the old hosts, and the plugin would guard nothing without it",
				"put the file's content under configuration, in this key's place")
		}
		config.add(plugin.Get("name").Text(), text)
	}
	// RKE configures this plugin even where only a flag enables it.
	if rate := limit.Get("configuration").YAML(); strings.Contains(
		strings.Join(flags.flags[admissionPlugins].values, ","), "EventRateLimit") {
		config.add("EventRateLimit", cmp.Or(rate, rkeEventRateLimit))
	}
	if strings.EqualFold(level.Text(), "restricted") {
		config.add("PodSecurity", rkeRestricted)
	}
	expect(level, "RKE knows only privileged and restricted, and takes this for privileged", "privileged", "restricted")
	if len(config.Plugins) > 0 {
		flags.implyFile(admissionFile, "admission.yaml", config.text(), preferred(own, limit, level))
	}
}

type admissionConfig struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Plugins    []admissionPlugin `json:"plugins"`
}

type admissionPlugin struct {
	Name          string     `json:"name"`
	Configuration yamlAsJSON `json:"configuration"`
}

// yamlAsJSON is a document that goes into another as it is.
type yamlAsJSON string

// MarshalJSON implements json.Marshaler.
func (text yamlAsJSON) MarshalJSON() ([]byte, error) { return yaml.YAMLToJSON([]byte(text)) }

// add keeps the first configuration of a plugin.
func (c *admissionConfig) add(name, configuration string) {
	for _, plugin := range c.Plugins {
		if plugin.Name == name {
			return
		}
	}
	c.Plugins = append(c.Plugins, admissionPlugin{name, yamlAsJSON(configuration)})
}

func (c *admissionConfig) text() string {
	c.APIVersion, c.Kind = "apiserver.config.k8s.io/v1", "AdmissionConfiguration"
	// Each part has been through JSON already, or is embedded.
	text, _ := yaml.Marshal(c)
	return string(text)
}

// rkeWebhook carries the webhook that checks tokens. Its file is a kubeconfig, which may hold a key.
func rkeWebhook(authentication *source.Value, flags *flagSet) {
	const fileFlag = "authentication-token-webhook-config-file"
	webhook := authentication.Get("webhook")
	if !strings.Contains(strings.ToLower(authentication.Get("strategy").Text()), "webhook") && webhook.Blank() {
		return
	}
	file, timeout := webhook.Get("config_file"), webhook.Get("cache_timeout")
	file.Take()
	flags.imply(fileFlag, "webhook.yaml", file)
	flags.imply("authentication-token-webhook-cache-ttl", cmp.Or(timeout.Text(), "5s"), timeout)
}
