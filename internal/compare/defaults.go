package compare

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
)

// upstream.json has the defaults of settings that are often changed, as far as all supported releases agree on them.
//
//go:embed upstream.json
var upstreamJSON []byte

var (
	upstream = sync.OnceValue(func() branch { return decode(upstreamJSON) })
	schema   = sync.OnceValue(func() branch { return decode([]byte(spec.Schema())) })
)

// defaults knows what holds under one commit where that gives no value.
type defaults struct {
	cluster  *spec.Cluster
	keys     *pki.Keys
	rendered map[string]ownSettings
}

// ownSettings are what Keelson gives a component.
type ownSettings struct {
	flags  map[string]string
	config branch
}

// effective is what holds at a place, given what the commit has there. all is the tree that the place is in.
func (d *defaults) effective(at path, given tree, all branch) tree {
	isComponent := at.at(0) == "components" && len(at) > 3
	switch {
	case isComponent && at.at(2) == "extraArgs":
		return d.flag(at.at(1), at.at(3), given, all)
	case !is[absent](given) || at[len(at)-1].item:
		return given
	case isComponent && at.at(2) == "config":
		return d.config(at.at(1), at[3:].names())
	}
	return firstOf(documented(schema(), at), documented(below(schema(), "definitions", "Host"), at))
}

func (d *defaults) flag(name, flag string, given tree, all branch) tree {
	custom := spec.Component{ExtraArgs: map[string]spec.ArgValues{}}
	if !is[absent](given) {
		values, isList := given.([]tree)
		if !isList {
			values = []tree{given}
		}
		for _, value := range values {
			custom.ExtraArgs[flag] = append(custom.ExtraArgs[flag], fmt.Sprint(value))
		}
	}
	if name == string(spec.ComponentKubelet) && flag == "eviction-hard" {
		// The thresholds that it does not name stay.
		configured := inline(below(all, "components", name, "config", "evictionHard"))
		custom.Config = map[string]json.RawMessage{"evictionHard": configured}
		return treeOf(custom.EvictionHard())
	}
	// Some flags add to Keelson's own.
	if values := custom.Flags(spec.ComponentName(name), d.own(name).flags)[flag]; len(values) > 0 {
		return single(treeOf(map[string]spec.ArgValues{flag: values})[flag])
	}
	if name != string(spec.ComponentKubelet) {
		return firstOf(given, below(upstream(), name, "extraArgs", flag))
	}
	// The kubelet's flags stand over the keys of its file that have the same words.
	key := dashed.ReplaceAllStringFunc(flag, func(start string) string { return strings.ToUpper(start[1:]) })
	return firstOf(given, below(all, "components", name, "config", key), d.config(name, []string{key}))
}

var dashed = regexp.MustCompile(`-[a-z]`)

func (d *defaults) config(name string, keys []string) tree {
	if name == string(spec.ComponentKubelet) && len(keys) == 2 && keys[0] == "evictionHard" {
		return below(treeOf(spec.Component{}.EvictionHard()), keys[1])
	}
	if own := below(d.own(name).config, keys...); !is[absent](own) {
		if isOfHost(string(inline(own))) {
			return absent{}
		}
		return own
	}
	return below(below(upstream(), name, "config"), keys...)
}

func firstOf(trees ...tree) tree {
	for _, t := range trees {
		if !is[absent](t) {
			return t
		}
	}
	return absent{}
}

// Components are rendered for a host with this name and address, so that what depends on the host can be told.
const anyName, anyAddress = "any-host", "240.0.0.1"

func isOfHost(text string) bool {
	return strings.Contains(text, anyName) || strings.Contains(text, anyAddress)
}

var plainFlag = regexp.MustCompile(`(?m)^  --([-\w]+)=(\S+)`)

// own reads Keelson's settings off what it renders, so that no table can fall behind.
func (d *defaults) own(name string) ownSettings {
	own, known := d.rendered[name]
	if known || d.keys == nil || name == string(component.Containerd) {
		return own
	}
	cluster := *d.cluster
	cluster.Components = nil
	version := cluster.Kubernetes.Version
	// Only containerd's rendering can fail.
	rendered, _ := (&component.Layout{Spec: &cluster, Keys: d.keys}).Render(component.Name(name), component.Machine{
		Entry: spec.Host{Name: anyName, Address: anyAddress, InternalAddress: netip.MustParseAddr(anyAddress)},
		Roles: spec.Roles(), EtcdVersion: cmp.Or(cluster.Etcd.Version, spec.DefaultEtcdVersion()),
		ControlPlaneVersion: version, AgentVersion: version,
	})
	files := map[string][]byte{}
	for _, file := range rendered.Files {
		files[file.Path] = file.Content
	}
	own.flags = map[string]string{}
	unit := string(files[component.UnitDir+"/"+rendered.Name.Unit()])
	for _, flag := range plainFlag.FindAllStringSubmatch(unit, -1) {
		if !isOfHost(flag[2]) {
			own.flags[flag[1]] = flag[2]
		}
	}
	own.config = decode(files[own.flags["config"]])
	if d.rendered == nil {
		d.rendered = map[string]ownSettings{}
	}
	d.rendered[name] = own
	return own
}

// documented is the default that the cluster file's schema gives for a place below a node of it.
func documented(node tree, at path) tree {
	if len(at) == 0 {
		return below(node, "default")
	}
	child := below(node, "properties", at[0].name)
	if at[0].item {
		child = below(node, "items")
	}
	if !is[absent](child) {
		return documented(child, at[1:])
	}
	if target, refers := below(node, "$ref").(string); refers {
		return documented(below(schema(), "definitions", strings.TrimPrefix(target, "#/definitions/")), at)
	}
	// The first of several forms is the full one.
	if forms, _ := below(node, "anyOf").([]tree); len(forms) > 0 {
		return documented(forms[0], at)
	}
	return absent{}
}
