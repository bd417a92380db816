package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

const (
	etcdServer        = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
	kubelet           = "kubelet"
	kubeProxy         = "kube-proxy"

	admissionPlugins = "enable-admission-plugins"
	admissionFile    = "admission-control-config-file"
)

// flagSet is what one component is given beyond Keelson's own settings.
type flagSet struct {
	component string
	flags     map[string]flag
	// binds maps directories in the component's container to those on the host.
	binds              map[string]string
	env, config, files *draft.Node
}

type flag struct {
	origin *source.Value
	values []string
}

func (f flag) last() string {
	if len(f.values) == 0 {
		return ""
	}
	return f.values[len(f.values)-1]
}

func (c *cluster) flagsOf(component string) *flagSet {
	for _, set := range c.flags {
		if set.component == component {
			return set
		}
	}
	set := newFlagSet(component)
	c.flags = append(c.flags, set)
	return set
}

func newFlagSet(component string) *flagSet {
	return &flagSet{
		component: component, flags: map[string]flag{}, binds: map[string]string{},
		env: draft.Map(nil), config: draft.Map(nil), files: draft.List(nil),
	}
}

// flagName also knows etcd's variables, each of which stands for a flag.
func (s *flagSet) flagName(field *source.Value) string {
	name := strings.TrimLeft(field.Name(), "-")
	if rest, isVariable := strings.CutPrefix(name, "ETCD_"); isVariable && s.component == etcdServer {
		name = strings.ToLower(rest)
	}
	return strings.ReplaceAll(name, "_", "-")
}

// read adds a map of flags, each with one value or a list of them.
func (s *flagSet) read(args *source.Value) {
	for _, field := range args.Fields() {
		name := s.flagName(field)
		values := s.flags[name].values
		for _, item := range field.Items() {
			values = append(values, item.Text())
		}
		if len(values) == 0 {
			values = []string{""}
		}
		s.flags[name] = flag{field, values}
	}
}

// readEnv adds a list of NAME=VALUE.
func (s *flagSet) readEnv(list *source.Value) {
	for _, item := range list.Items() {
		switch name, value, paired := strings.Cut(item.Text(), "="); {
		case !paired:
			item.Note(NotCarried+", since it is not NAME=VALUE", "give it a value under extraEnv")
		case mayBeSecret(name, value):
			withhold(item)
		default:
			s.env.Set(name, draft.Text(value, item).KeepEmpty().Optional())
		}
	}
}

func (s *flagSet) has(name string) bool {
	_, set := s.flags[name]
	return set
}

// imply adds a flag that the installer sets unless its user does.
func (s *flagSet) imply(name, value string, origin *source.Value) {
	if !s.has(name) {
		s.flags[name] = flag{origin, []string{value}}
	}
}

// implyKey adds the flag that one of the installer's keys stands for, unless that has a generated file's zero.
func (s *flagSet) implyKey(name string, key *source.Value) {
	var values []string
	for _, item := range key.Items() {
		values = append(values, item.Text())
	}
	if text := strings.Join(values, ","); !key.Blank() && text != "0s" {
		s.imply(name, text, key)
	}
}

// extend adds an item to a flag that is a list.
func (s *flagSet) extend(name, item string, origin *source.Value) {
	given, set := s.flags[name]
	if !set {
		given.origin = origin
	}
	s.flags[name] = flag{given.origin, append(given.values, item)}
}

// override takes out a flag that the installer lets win over one of its keys, and returns whichever counts.
func (s *flagSet) override(name string, key *source.Value) *source.Value {
	given, set := s.flags[name]
	if !set || len(given.origin.Items()) == 0 {
		return key
	}
	delete(s.flags, name)
	items := given.origin.Items()
	winner := items[len(items)-1]
	if text := key.Text(); text != "" && text != winner.Text() {
		key.Note(NotCarried, "the flag "+name+" overrides it, and is carried in its place")
	}
	return winner
}

// draft is the component's section of the cluster file.
func (s *flagSet) draft(options Options) *draft.Node {
	if s.component == kubeProxy {
		s.joinPorts()
	}
	args := draft.Map(nil)
	for _, name := range slices.Sorted(maps.Keys(s.flags)) {
		given := s.flags[name]
		if !s.carries(name, given, options) {
			continue
		}
		if key, isIgnored := options.ConfigKey(s.component, name); isIgnored {
			s.configure(key, given)
			continue
		}
		values := s.placePaths(name, given)
		if name == admissionPlugins && s.component == apiServer {
			values = []string{s.usablePlugins(given)}
		}
		node := draft.List(given.origin)
		for _, value := range values {
			node.Add(draft.Text(value, nil).KeepEmpty())
		}
		if len(values) == 1 {
			node = draft.Text(values[0], given.origin).KeepEmpty()
		}
		args.Set(name, node.Optional())
	}
	return draft.Map(nil).Set("extraArgs", args).Set("extraEnv", s.env).Set("config", s.config).Set("files", s.files)
}

// carries notes why a flag is left out, if it is.
func (s *flagSet) carries(name string, given flag, options Options) bool {
	if remedy, isOwned := options.OwnedFlag(s.component, name); isOwned {
		given.origin.Note(NotCarried+", since Keelson must own this flag", remedy)
		return false
	}
	if slices.ContainsFunc(given.values, func(value string) bool { return flagMayBeSecret(name, value) }) {
		withhold(given.origin)
		return false
	}
	if slices.ContainsFunc(given.values, isTemplate) {
		given.origin.Note(NotCarried+", since it is a template", "fill it in first")
		return false
	}
	if why, remedy := s.obstacle(name); why != "" {
		given.origin.Note(NotCarried+", since "+why, remedy)
		return false
	}
	if name == "feature-gates" {
		given.origin.Note("carried unchecked",
			"remove the gates that your Kubernetes version no longer has, or the component will not start")
	}
	return true
}

// countOrVersion is no secret, even as in concurrent-serviceaccount-token-syncs: 5.
var countOrVersion = regexp.MustCompile(`^(\d{1,3}|v\d((alpha|beta)\d)?)$`)

func flagMayBeSecret(name, value string) bool {
	if countOrVersion.MatchString(value) || (namesFile(name) || namesDirectory(name)) && isPath(value) {
		return false
	}
	return mayBeSecret(name, value)
}

// obstacle tells why a flag that the cluster file would take would break the cluster.
func (s *flagSet) obstacle(name string) (why, remedy string) {
	among := func(names string) bool { return slices.Contains(strings.Fields(names), name) }
	switch {
	case among(removedFlags), among("address port") && s.component != kubelet:
		return "Kubernetes has removed this flag", "do without it"
	case among("container-runtime-endpoint image-service-endpoint cgroup-driver runtime-cgroups"):
		return "Keelson sets up containerd for the kubelet", "do without it"
	case among("cloud-provider cloud-config"):
		return "it needs a cloud's controller", "list the controller under addons, and then give the kubelet " +
			"cloud-provider: external"
	case among("requestheader-client-ca-file proxy-client-cert-file proxy-client-key-file client-ca-file " +
		"tls-cert-file tls-private-key-file authentication-kubeconfig authorization-kubeconfig"):
		return "it refers to the old installer's keys", "Keelson issues its own"
	}
	return "", ""
}

// removedFlags are those that old files often have, and that no supported release takes.
const removedFlags = `network-plugin network-plugin-mtu cni-bin-dir cni-conf-dir cni-cache-dir container-runtime
	docker-endpoint image-pull-progress-deadline dynamic-config-dir insecure-port insecure-bind-address kubelet-https
	basic-auth-file enable-swagger-ui service-account-api-audiences experimental-encryption-provider-config
	experimental-cluster-signing-duration pod-eviction-timeout horizontal-pod-autoscaler-use-rest-clients
	policy-config-file logtostderr alsologtostderr log-dir log-file log-file-max-size stderrthreshold`

// usablePlugins starts with Keelson's own NodeRestriction, so that the flag is never left empty.
func (s *flagSet) usablePlugins(given flag) string {
	gone := []string{
		"PodSecurityPolicy", "PodPreset", "SecurityContextDeny", "DenyEscalatingExec", "PersistentVolumeLabel",
		"Initializers",
	}
	plugins := []string{"NodeRestriction"}
	seen := map[string]bool{"": true, plugins[0]: true}
	for plugin := range strings.SplitSeq(strings.Join(given.values, ","), ",") {
		switch plugin = strings.TrimSpace(plugin); {
		case seen[plugin]:
		case slices.Contains(gone, plugin):
			given.origin.Note(plugin+" is "+NotCarried, "it is gone from Kubernetes")
		case (plugin == "EventRateLimit" || plugin == "ImagePolicyWebhook") && !s.has(admissionFile):
			given.origin.Note(plugin+" is "+NotCarried, "it needs the flag "+admissionFile+", with its file")
		default:
			plugins = append(plugins, plugin)
		}
		seen[plugin] = true
	}
	return strings.Join(plugins, ",")
}
