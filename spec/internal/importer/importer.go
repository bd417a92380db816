// Package importer knows what the keys of other installers' files mean, and
// drafts the cluster file that says the same. It copies no secret into the draft.
package importer

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
	"keelson.dev/keelson/spec/internal/draft"
	"keelson.dev/keelson/spec/internal/source"
)

// NotCarried starts the note on each key that the cluster file does not have.
const NotCarried = "not carried"

const (
	noCounterpart = "the cluster file has no counterpart to this key"
	keyAdvice     = "give the key with --ssh-key, the SSH agent or ~/.ssh/config"
)

// How remarks call what is given beside the file.
const (
	VersionOption    = "--kubernetes-version"
	NewClusterOption = "--new-cluster"
	DropPolicyOption = "--drop-network-policy"
)

// Options are what the source does not say.
type Options struct {
	// Version replaces the source's Kubernetes version, unless it is empty.
	Version string
	// NewCluster leaves out what only a running cluster needs, and DropNetworkPolicy lets it do without a plugin that
	// enforces NetworkPolicy.
	NewCluster, DropNetworkPolicy bool
	MaxHosts                      int
	// OwnedFlag tells which flags the cluster file refuses, and what to use in their place.
	OwnedFlag func(component, flag string) (remedy string, isOwned bool)
	// ConfigKey tells which flags a component ignores beside its configuration file.
	ConfigKey func(component, flag string) (key ConfigKey, isIgnored bool)
}

// Format is one installer's kind of file.
type Format struct {
	// Name is the installer's, and InternalAddress its key for a host's internalAddress.
	Name, InternalAddress string
	// Read is nil for YAML.
	Read func(data []byte) (*yaml.Node, *document.Fault)
	// hostsKey is the path by which the format is known, if it has one. hostLists names all keys that list hosts.
	hostsKey  []string
	hostLists string
	convert   func(*cluster, *source.Value)
	// advice says, by the last part of a key that nothing read, what to do about it.
	advice func(name string) string
}

// cluster gathers the draft's sections, which are written in one order whatever the source's.
type cluster struct {
	Options
	root                            *source.Value
	name, version                   *draft.Node
	etcd, ssh, api, network, images *draft.Node
	drain, rollout, registries, dns *draft.Node
	packages, hooks, hosts          *draft.Node
	dataDirs, pools                 *draft.Node
	flags                           []*flagSet
	// addresses has those of the hosts that are carried.
	addresses map[string]bool
	// installed counts the names of eggo's packages and scripts.
	installed int
}

// Draft converts the file. What cannot be converted is left as faults and notes in the file.
func (f Format) Draft(file *source.File, header *draft.Node, options Options) *draft.Node {
	c := &cluster{
		Options: options, root: file.Root,
		etcd: draft.Map(nil), ssh: draft.Map(nil), api: draft.Map(nil), network: draft.Map(nil), images: draft.Map(nil),
		drain: draft.Map(nil), rollout: draft.Map(nil), packages: draft.Map(nil), registries: draft.List(nil),
		hooks: draft.List(nil), dns: draft.Map(nil), dataDirs: draft.Map(nil), pools: draft.Map(nil),
		addresses: map[string]bool{},
	}
	if options.Version != "" {
		c.version = draft.Text(options.Version, file.Option(VersionOption))
	}
	if !f.recognises(file) {
		return nil
	}
	f.convert(c, file.Root)
	if len(file.Faults) == 0 {
		c.refuseStrays(file, f.hostLists)
	}
	if len(file.Faults) > 0 {
		return nil
	}
	components := draft.Map(nil)
	for _, set := range c.flags {
		components.Set(set.component, set.draft(options))
	}
	for _, value := range file.Unread() {
		// Such keys only hold anchors.
		if !strings.HasPrefix(value.Key(), "x-") {
			value.Note(NotCarried, cmp.Or(f.advice(value.Name()), noCounterpart))
		}
	}
	return header.Set("name", c.name).Set("kubernetes", draft.Map(nil).Set("version", c.version)).
		Set("etcd", c.etcd).Set("ssh", c.ssh).Set("api", c.api).Set("network", c.network).Set("coredns", c.dns).
		Set("images", c.images).Set("components", components).Set("dataDirs", c.dataDirs).Set("drain", c.drain).
		Set("rollout", c.rollout).Set("registries", c.registries).Set("packages", c.packages).Set("hooks", c.hooks).
		Set("pools", c.pools).Set("hosts", c.hosts)
}

func (f Format) recognises(file *source.File) bool {
	root := file.Root
	if f.hostsKey == nil || len(root.Get(f.hostsKey...).Items()) > 0 || len(file.Faults) > 0 {
		return len(file.Faults) == 0
	}
	remedy := "list the hosts under this key, or check that this is the file that " + f.Name + " was given"
	for _, other := range []Format{RKE(), Eggo(), K0sctl()} {
		if !root.Get(other.hostsKey...).Blank() && other.Name != f.Name {
			remedy = "this looks like " + other.Name + "'s file, which `keelson import " + strings.ToLower(other.Name) +
				"` converts"
		}
	}
	if !root.Get("rancher_kubernetes_engine_config").Blank() {
		remedy = "this is Rancher's template, which has none: move what is under rancher_kubernetes_engine_config to " +
			"the top, and add the nodes"
	}
	root.Get(f.hostsKey...).Refuse("the file lists no hosts", remedy)
	return false
}

// setName respells a name that the other installer allows and Keelson does not.
func (c *cluster) setName(given *source.Value, otherwise string) string {
	name := respelt(cmp.Or(given.Text(), otherwise), "_. ", given)
	c.name = draft.Text(name, given).KeepEmpty()
	return name
}

// upstreamRelease finds the version in v1.32.4-rancher1-1, in v1.32.4+k0s.0, or in an image's tag.
var upstreamRelease = regexp.MustCompile(`^(?:.*:)?[vV]?(\d+\.\d+(?:\.\d+)?)(?:[-+][-\w.]*)?$`)

func release(given *source.Value) string {
	text, _, _ := strings.Cut(given.Text(), "@sha256:")
	if match := upstreamRelease.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// setVersion carries the source's version of Kubernetes, unless the options have one.
func (c *cluster) setVersion(given *source.Value) {
	switch own := release(given); {
	case c.Version == "" && given.Text() == "":
		given.Refuse("the file names no Kubernetes version", "give one with "+VersionOption)
	case c.Version == "":
		c.version = draft.Text(cmp.Or(own, given.Text()), given)
	case own != "" && own != c.Version:
		given.Note("replaced by "+VersionOption, "check that the new release still has the flags and APIs that you use")
	}
}

func respelt(name, banned string, origin *source.Value) string {
	name = strings.ToLower(name)
	if !strings.ContainsAny(name, banned) {
		return name
	}
	origin.Note("the name was respelt with dashes", "check it, since it cannot change once the cluster is created")
	return strings.Join(strings.FieldsFunc(name, func(char rune) bool {
		return strings.ContainsRune(banned, char)
	}), "-")
}

// setDataDir carries a directory that is not Keelson's default.
func (c *cluster) setDataDir(component, directory string, origin *source.Value) {
	if directory = path.Clean(directory); directory != "/var/lib/"+component && directory != "." {
		c.dataDirs.Set(component, draft.Text(directory, origin).Optional())
	}
}

// expect notes a value that is none of those that Keelson matches by itself.
func expect(given *source.Value, remedy string, matched ...string) {
	text := given.Text()
	for _, value := range append(matched, "") {
		if strings.EqualFold(text, value) {
			return
		}
	}
	given.Note(NotCarried, remedy)
}

func (c *cluster) setDomain(given *source.Value) {
	if domain := strings.TrimSuffix(given.Text(), "."); !strings.EqualFold(domain, "cluster.local") {
		c.network.Set("dnsDomain", draft.Text(domain, given))
	}
}

// leavePluginOut does not fall back on routed, which would ignore NetworkPolicies, and cannot be changed after
// creation.
func (c *cluster) leavePluginOut(plugin *source.Value) {
	c.network.Set("plugin", draft.Text("none", plugin).Comment("list a network plugin under addons, or write routed"))
	if !strings.EqualFold(plugin.Text(), "none") {
		plugin.Note(NotCarried+", so pods have no network yet",
			"list the plugin's manifest under addons, or set network.plugin to routed if you need no NetworkPolicy")
	}
}

func (c *cluster) setExtraNames(lists ...*source.Value) {
	names := draft.List(nil)
	for _, list := range lists {
		for _, name := range list.Items() {
			names.Add(draft.Copy(name).Optional())
		}
	}
	c.api.Set("extraNames", names)
}

func nameServers(given *source.Value) *draft.Node {
	list := draft.List(given).Optional()
	for _, server := range given.Items() {
		list.Add(draft.Copy(server).Optional())
	}
	return list
}

// isTemplate reports whether the installer, or what ran it, would have filled something in.
func isTemplate(text string) bool {
	return strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "${")
}

// preferred is the first of the values that says something, or else the last.
func preferred(values ...*source.Value) *source.Value {
	for _, value := range values {
		if !value.Blank() {
			return value
		}
	}
	return values[len(values)-1]
}
