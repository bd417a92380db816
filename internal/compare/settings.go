package compare

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/spec"
)

// settings compares the keys of the cluster as a whole, and then what holds on each host.
func (c comparison) settings() []Value {
	old, next := split(c.before.Spec), split(c.after.Spec)
	if c.creates {
		delete(old.own, "kubernetes")
	}
	values := []Value{}
	for _, d := range differences(nil, old.own, next.own) {
		if !c.creates {
			values = append(values, c.setting(d, old.own, next.own))
		} else if !is[absent](d.new) {
			values = append(values, c.added(d))
		}
	}
	places := map[string]int{}
	for _, alike := range c.alikeHosts(old, next) {
		for _, v := range alike.values {
			key := fmt.Sprintf("%q %q %q %q %q %q %t", v.Change, v.Key, v.Old, v.New, v.Default, v.Diff, v.Secret)
			if _, exists := places[key]; !exists {
				places[key], values = len(values), append(values, v)
			}
			values[places[key]].Hosts = append(values[places[key]].Hosts, alike.names...)
		}
	}
	for _, v := range values {
		slices.Sort(v.Hosts)
	}
	return values
}

// hostGroup is hosts whose entries change in the same way.
type hostGroup struct {
	names  []string
	values []Value
}

// alikeHosts compares each pair of entries once, however many hosts have it.
func (c comparison) alikeHosts(old, next clusterTrees) (groups []*hostGroup) {
	inheritsSame := reflect.DeepEqual(old.inherited, next.inherited)
	known := map[string]*hostGroup{}
	for _, host := range c.after.Spec.Hosts {
		was, existed := c.before.Spec.Host(host.Name)
		if existed && inheritsSame && reflect.DeepEqual(was, host) {
			continue
		}
		name := host.Name
		was, host = withoutIdentity(was, host, existed)
		key, _ := json.Marshal([]spec.Host{was, host})
		group := known[string(key)]
		if group == nil {
			group = &hostGroup{}
			if existed {
				group.values = c.changedHost(old.effective(was, host.Roles), next.effective(host, host.Roles))
			} else {
				group.values = c.newHost(old, next, host)
			}
			known[string(key)], groups = group, append(groups, group)
		}
		group.names = append(group.names, name)
	}
	return groups
}

// withoutIdentity leaves of the name and the addresses only what is news.
func withoutIdentity(old, next spec.Host, existed bool) (_, _ spec.Host) {
	old.Name, next.Name = "", ""
	followsAddress := func(host spec.Host) bool {
		return !host.InternalAddress.IsValid() || host.InternalAddress.String() == host.Address
	}
	if old.InternalAddress == next.InternalAddress || followsAddress(old) && followsAddress(next) {
		old.InternalAddress, next.InternalAddress = netip.Addr{}, netip.Addr{}
	}
	if !existed || old.Address == next.Address {
		old.Address, next.Address = "", ""
	}
	return old, next
}

func (c comparison) changedHost(old, next branch) (values []Value) {
	for _, d := range differences(nil, old, next) {
		values = append(values, c.setting(d, old, next))
	}
	return values
}

// newHost lists what a host has beyond what the cluster gives to all.
func (c comparison) newHost(old, next clusterTrees, host spec.Host) (values []Value) {
	if !c.creates {
		old = next
	}
	plain := old.effective(spec.Host{Roles: host.Roles}, host.Roles)
	for _, d := range differences(nil, plain, next.effective(host, host.Roles)) {
		if !is[absent](d.new) {
			values = append(values, c.added(d))
		}
	}
	return values
}

func (c comparison) added(d difference) Value {
	d.old = absent{}
	v := c.censor.value(d)
	v.Key = nameOf(d.at)
	return v
}

// setting fills in the default of a side that gives none. old and next are the trees that the difference is of.
func (c comparison) setting(d difference, old, next branch) Value {
	if d.order {
		return c.censor.value(d)
	}
	var unset Side
	switch {
	case is[absent](d.old):
		unset = Old
	case is[absent](d.new):
		unset = New
	}
	d.old, d.new = c.defaults[Old].effective(d.at, d.old, old), c.defaults[New].effective(d.at, d.new, next)
	v := c.censor.value(d)
	if d.at.at(0) == "hooks" || d.at.at(0) == "components" && d.at.at(2) != "files" {
		v = c.censor.warily(d)
	}
	v.Key = nameOf(d.at)
	if v.Change == op.Changes && !v.Secret {
		v.Default = unset
	}
	return v
}

// nameOf gives a setting the name that operators use, or else its path in the cluster file.
func nameOf(at path) string {
	noun := map[string]string{
		"labels": "label", "annotations": "annotation", "taints": "taint", "sysctls": "sysctl", "packages": "package",
		"hooks": "hook", "addons": "add-on", "registries": "registry",
	}[at.at(0)]
	rest := at[1:]
	if at.at(0) == "components" && len(at) > 3 {
		switch rest = at[3:]; at.at(2) {
		case "config":
			return at.at(1) + " " + rest.String()
		case "extraArgs":
			return at.at(1) + " --" + rest.String()
		case "files":
			noun = at.at(1) + " file"
		case "extraEnv":
			noun = at.at(1) + " env"
		}
	}
	if noun == "" || len(rest) == 0 {
		return at.String()
	}
	return strings.TrimSuffix(noun+" "+rest[0].name+" "+rest[1:].String(), " ")
}

// clusterTrees is a cluster file without its hosts.
type clusterTrees struct {
	cluster *spec.Cluster
	// inherited has the keys that count only through what they mean for each host, and own has the others.
	own, inherited branch
}

func split(cluster *spec.Cluster) clusterTrees {
	bare := *cluster
	bare.Hosts = nil
	trees := clusterTrees{cluster: cluster, own: treeOf(bare), inherited: branch{}}
	for _, key := range []string{"apiVersion", "kind", "hosts"} {
		delete(trees.own, key)
	}
	for field := range reflect.TypeFor[spec.Host]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value, given := trees.own[key]; given && key != "name" {
			trees.inherited[key] = value
			delete(trees.own, key)
		}
	}
	// A chart's values are compared as they are merged.
	addons, _ := trees.own["addons"].([]tree)
	for _, entry := range addons {
		delete(entry.(branch), "values")
	}
	return trees
}

// effective is all that holds on a host, wherever the file says it. Components are those that the roles run.
func (t clusterTrees) effective(host spec.Host, roles []spec.Role) branch {
	own := treeOf(host)
	settings := merge(t.inherited, own).(branch)
	components := branch{}
	for _, name := range component.Names(t.cluster, roles) {
		custom := treeOf(t.cluster.Component(host, spec.ComponentName(name)))
		flags, _ := custom["extraArgs"].(branch)
		for flag, values := range flags {
			flags[flag] = single(values)
		}
		components[string(name)] = custom
	}
	maps.DeleteFunc(components, func(_ string, custom tree) bool { return len(custom.(branch)) == 0 })
	taints := branch{}
	for _, taint := range host.Taints {
		taints[strings.TrimSuffix(taint.Key+"="+taint.Value, "=")+":"+string(taint.Effect)] = member{}
	}
	settings["components"], settings["taints"] = components, taints
	settings["packages"] = packagesFor(roles, t.inherited["packages"], own["packages"])
	return settings
}

// merge lays a tree over another. The result shares what it does not merge.
func merge(base, over tree) tree {
	under, isMap := base.(branch)
	if !isMap || !is[branch](over) {
		return over
	}
	merged := maps.Clone(under)
	for key, value := range over.(branch) {
		merged[key] = merge(under[key], value)
	}
	return merged
}

// single gives the item of a list that has one.
func single(list tree) tree {
	if items, isList := list.([]tree); isList && len(items) == 1 {
		return items[0]
	}
	return list
}

// packagesFor has each package by its name, with the version that it is pinned to.
// A source has lists by role.
func packagesFor(roles []spec.Role, sources ...tree) branch {
	packages := branch{}
	add := func(text tree, family string) {
		name, version := spec.SplitPin(fmt.Sprint(text))
		packages[name+family] = member{}
		if version != "" {
			packages[name+family] = version
		}
	}
	for _, source := range sources {
		lists := []tree{below(source, "all")}
		for _, role := range roles {
			lists = append(lists, below(source, string(role)))
		}
		for _, list := range lists {
			items, _ := list.([]tree)
			for _, item := range items {
				families, _ := item.(branch)
				for family, text := range families {
					if families["debian"] == families["rhel"] {
						add(text, "")
					} else {
						add(text, " ("+family+")")
					}
				}
			}
		}
	}
	return packages
}
