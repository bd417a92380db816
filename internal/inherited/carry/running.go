package carry

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

const ipv6Mask = "node-cidr-mask-size-ipv6"

// running is how a component runs on a host, if it does so as a part of the cluster.
func running(seen *inherited.Inspection, host inherited.Host, name spec.ComponentName) (source, bool) {
	process, runs := host.Components[name]
	config := host.Config(name)
	if api := seen.API; name == spec.ComponentKubeProxy && api != nil && api.KubeProxy != nil && host.Registers() {
		process, config, runs = inherited.Component{Flags: api.KubeProxy.Flags}, api.KubeProxy.Config, true
	}
	if !runs || name == spec.ComponentKubelet && !host.Registers() {
		return source{}, false
	}
	s := source{name, inherited.Flags{}, spec.ConfigValues(name, config), maps.Clone(process.Env), host.Files}
	maps.Copy(s.flags, process.Flags)
	for _, variable := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if file, set := s.env[variable]; set {
			s.env[variable] = inherited.Content(process.OnHost(string(file)))
		}
	}
	s.foldIgnoredFlags(config != nil)
	switch name {
	case spec.ComponentAPIServer:
		s.completeAPIServer(host)
	case spec.ComponentControllerManager:
		// Keelson's default depends on the size of the range.
		if len(s.flags.List("cluster-cidr")) > 1 && s.flags.On("allocate-node-cidrs") && s.flags[ipv6Mask] == nil {
			s.flags[ipv6Mask] = []string{"64"}
		}
	case spec.ComponentKubelet:
		s.completeKubelet(seen, host, config)
	}
	return s, true
}

// foldIgnoredFlags writes as keys the flags that count only where kube-proxy or the scheduler has no file.
func (s source) foldIgnoredFlags(hasFile bool) {
	config, replaced := spec.ConfigOfFlags(s.component, s.flags)
	maps.DeleteFunc(s.flags, func(flag string, _ []string) bool { return slices.Contains(replaced, flag) })
	if !hasFile {
		maps.Copy(s.config, spec.ConfigValues(s.component, config))
	}
}

// placeOnHost leaves a flag only the value that counts, as the host's path. RKE may give one twice.
func (s source) placeOnHost(host inherited.Host, flag string) {
	if s.flags[flag] != nil {
		s.flags[flag] = []string{host.Components[s.component].OnHost(s.flags.Get(flag))}
	}
}

// completeAPIServer spells out the defaults that are not Keelson's, and what its container hides.
func (s source) completeAPIServer(host inherited.Host) {
	if s.flags["allow-privileged"] == nil {
		s.flags["allow-privileged"] = []string{"false"}
	}
	if s.flags["authorization-mode"] == nil && s.flags["authorization-config"] == nil {
		s.flags["authorization-mode"] = []string{"AlwaysAllow"}
	}
	s.placeOnHost(host, "audit-log-path")
	// Old servers call aggregated APIs under this name for as long as they run.
	if own := host.File(s.component, "proxy-client-cert-file").Certificates(); len(own) > 0 {
		const allowed = "requestheader-allowed-names"
		s.flags[allowed] = append(s.flags.List(allowed), own[0].Subject.CommonName)
	}
}

func (s source) completeKubelet(seen *inherited.Inspection, host inherited.Host, config []byte) {
	node, _ := seen.Node(host)
	// The file says what was chosen, and the kubelet what is in force: the file may have been edited since it started.
	for key, live := range spec.ConfigValues(s.component, node.KubeletConfig) {
		if written, chosen := s.config[key]; chosen && keySetting(written).text != keySetting(live).text {
			s.config[key] = live
		}
	}
	k := seen.Kubelet(host)
	if len(host.OtherStaticPods) == 0 {
		k.StaticPodPath = ""
	}
	// RKE's pods do not outlast the change of runtime, and so need not keep their driver.
	if host.Installer == inherited.RKE {
		k.CgroupDriver = ""
	}
	s.placeOnHost(host, "resolv-conf")
	s.foldKubelet(k)
	s.completeEviction(config)
}

// completeEviction turns off the thresholds that are off. A kubelet that is given some has no others, where Keelson
// would add the defaults.
func (s source) completeEviction(config []byte) {
	var given struct {
		EvictionHard                 map[string]string
		MergeDefaultEvictionSettings bool
	}
	// The kubelet has started with this file.
	_ = json.Unmarshal(config, &given)
	_ = json.Unmarshal(s.config["evictionHard"], &given.EvictionHard)
	if s.flags["eviction-hard"] != nil {
		given.EvictionHard, given.MergeDefaultEvictionSettings = map[string]string{}, false
		for _, item := range s.flags.List("eviction-hard") {
			signal, threshold, _ := strings.Cut(item, "<")
			given.EvictionHard[signal] = threshold
		}
		delete(s.flags, "eviction-hard")
	}
	if given.EvictionHard == nil || given.MergeDefaultEvictionSettings {
		return
	}
	for signal := range (spec.Component{}).EvictionHard() {
		if given.EvictionHard[signal] == "" {
			given.EvictionHard[signal] = "0%"
		}
	}
	s.config["evictionHard"] = json.RawMessage(encode(given.EvictionHard))
}

var (
	// secretText finds a key, a login in a URL, a web token, and a value under the name of a secret.
	secretText = regexp.MustCompile(`(?i)PRIVATE KEY|://[^/\s]*@|\beyJ[-\w]{8,}\.|\bbearer\s|` +
		`(passw(or)?d|secret|token|credentials?|key-?data|api[-_]?key)["']?\s*[:=]\s*["']?[^\s"']{6}`)
	secretSetting = regexp.MustCompile(`(?i)(url-?header|password|secret|token)$`)
	// publicVariable matches those that are known to hold no secret, unless their text shows one.
	publicVariable = regexp.MustCompile(`^(GO[A-Z]+|TZ|SSL_CERT_(FILE|DIR)|KUBE_\w+|(?i:(https?|no|all)_proxy))$`)
)

// carrier turns running components into settings of a cluster file.
type carrier struct {
	// cluster says what Keelson would set by itself. Its components' settings play no part.
	cluster *spec.Cluster
	secrets []Secret
	losses  []Loss
}

// Loss is a setting in use that no cluster file can have.
type Loss struct {
	Host      string
	Component spec.ComponentName
	Name      Name
	Why       string
}

// carry gives a component's settings on a host as the cluster file takes them, and notes those that it cannot.
func (c *carrier) carry(host inherited.Host, s source) map[Name]string {
	values := map[Name]string{}
	settings := s.settings(c.cluster)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		part, why := c.carryOne(host, s, name, settings[name])
		if why == "" {
			why = c.objection(s, part)
		}
		if why != "" {
			c.losses = append(c.losses, Loss{host.Entry.Name, s.component, name, why})
			continue
		}
		maps.Copy(values, part)
	}
	if values["clusterDNS"] == encode(defaultClusterDNS(c.cluster)) {
		delete(values, "clusterDNS")
	}
	return values
}

func (c *carrier) objection(s source, part map[Name]string) string {
	// A proxy is refused without its exceptions.
	trial := maps.Clone(part)
	if s.env["NO_PROXY"] != nil || s.env["no_proxy"] != nil {
		trial["$NO_PROXY"] = `"localhost"`
	}
	objection, _ := c.cluster.Objection(s.component, asComponent(trial))
	return objection.Message
}

// carryOne gives a setting with the files that it names, or else says why it cannot.
func (c *carrier) carryOne(host inherited.Host, s source, name Name, given setting) (map[Name]string, string) {
	if variable, isVariable := strings.CutPrefix(string(name), "$"); isVariable {
		value := spec.Value{Text: string(s.env[variable])}
		if !publicVariable.MatchString(variable) || secretText.Match(s.env[variable]) {
			value = spec.Value{FromEnv: c.secretVariable(host, s.component, variable)}
		}
		return map[Name]string{name: encode(value)}, ""
	}
	// A gate's name may end in Token.
	isGates := name == "--feature-gates" || name == "featureGates"
	if secretText.MatchString(given.text) && !isGates || secretSetting.MatchString(string(name)) {
		return nil, "it may hold a secret, which must stay out of git"
	}
	part := map[Name]string{name: given.value}
	if flag, isFlag := strings.CutPrefix(string(name), "--"); isFlag && given.digest != "" {
		values := s.values(flag)
		for i, value := range values {
			for _, file := range inherited.Inputs(flag, value) {
				if missing := c.carryFile(host, s, file, part); missing != "" {
					return nil, "the file " + missing + " is missing, or larger than 1 MiB"
				}
				values[i] = strings.Replace(values[i], file, c.placeOf(file), 1)
			}
		}
		part[name] = encode(values)
	}
	return part, ""
}

func defaultClusterDNS(cluster *spec.Cluster) (servers []string) {
	for _, address := range component.ClusterDNS(cluster.Network) {
		servers = append(servers, address.String())
	}
	return servers
}
