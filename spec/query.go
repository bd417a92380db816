package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// Host finds a host by name. It relies on the order that Parse gives.
func (c *Cluster) Host(name string) (Host, bool) {
	i, found := slices.BinarySearchFunc(c.Hosts, name, func(h Host, name string) int {
		return cmp.Compare(h.Name, name)
	})
	if !found {
		return Host{}, false
	}
	return c.Hosts[i], true
}

// Component lays the host's settings for a component over the cluster's: flags
// and variables by name, configuration key by key at every depth, and files by path. The
// result's maps and file list are the caller's own.
func (c *Cluster) Component(host Host, name ComponentName) Component {
	custom := c.Components[name].under(host.Components[name])
	if name == ComponentKubelet {
		return custom.withinPodCIDR(c.Network)
	}
	return custom
}

func (c Component) under(over Component) Component {
	return Component{
		ExtraArgs: overlay(c.ExtraArgs, over.ExtraArgs, func(_, over ArgValues) ArgValues { return over }),
		ExtraEnv:  overlay(c.ExtraEnv, over.ExtraEnv, func(_, over Value) Value { return over }),
		Config:    overlay(c.Config, over.Config, mergeJSON),
		Files:     overlayFiles(c.Files, over.Files),
	}
}

func overlay[V any](base, over map[string]V, merge func(base, over V) V) map[string]V {
	if len(base) == 0 {
		return maps.Clone(over)
	}
	result := maps.Clone(base)
	for key, value := range over {
		result[key] = merge(base[key], value)
	}
	return result
}

// mergeJSON merges two objects. Anything else, a list too, replaces what was there.
func mergeJSON(base, over json.RawMessage) json.RawMessage {
	var baseKeys, overKeys map[string]json.RawMessage
	if json.Unmarshal(base, &baseKeys) != nil || json.Unmarshal(over, &overKeys) != nil || overKeys == nil {
		return over
	}
	merged, _ := json.Marshal(overlay(baseKeys, overKeys, mergeJSON)) // every part was just read as JSON
	return merged
}

func overlayFiles(base, over []File) []File {
	files := slices.Concat(over, base)
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path })
}

// Files lists the hook scripts, the sources of component files and the CAs of registries, sorted and
// relative to the cluster file's directory. Add-ons are not among them.
func (c *Cluster) Files() []string {
	var paths []string
	for _, hook := range c.Hooks {
		paths = append(paths, hook.Script)
	}
	for _, file := range c.componentFiles() {
		paths = append(paths, file.Source)
	}
	for _, registry := range c.Registries {
		paths = append(paths, registry.CA)
	}
	return sortedSet(paths)
}

// SecretNames lists the environment variables that the file reads, sorted.
func (c *Cluster) SecretNames() []string {
	var variables []string
	for _, hook := range c.Hooks {
		for _, value := range hook.Env {
			variables = append(variables, value.FromEnv)
		}
	}
	for _, file := range c.componentFiles() {
		variables = append(variables, file.FromEnv)
	}
	for _, component := range c.givenComponents() {
		for _, value := range component.ExtraEnv {
			variables = append(variables, value.FromEnv)
		}
	}
	for _, registry := range c.Registries {
		variables = append(variables, registry.Password.FromEnv)
	}
	if c.Proxy != nil {
		variables = append(variables, c.Proxy.HTTP.FromEnv, c.Proxy.HTTPS.FromEnv)
	}
	if snapshots := c.Etcd.Snapshots; snapshots != nil && snapshots.S3 != nil {
		variables = append(variables, snapshots.S3.AccessKey.FromEnv, snapshots.S3.SecretKey.FromEnv,
			snapshots.S3.SessionToken.FromEnv)
	}
	return sortedSet(variables)
}

func (c *Cluster) componentFiles() (files []File) {
	for _, component := range c.givenComponents() {
		files = append(files, component.Files...)
	}
	return files
}

// givenComponents lists the cluster's and each host's, in no order.
func (c *Cluster) givenComponents() []Component {
	components := slices.Collect(maps.Values(c.Components))
	for _, host := range c.Hosts {
		components = slices.AppendSeq(components, maps.Values(host.Components))
	}
	return components
}

func sortedSet(texts []string) []string {
	texts = slices.DeleteFunc(texts, func(text string) bool { return text == "" })
	if len(texts) == 0 {
		return nil
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func (c *Cluster) roleCounts() map[Role]int {
	counts := map[Role]int{}
	for _, host := range c.Hosts {
		for _, role := range host.Roles {
			counts[role]++
		}
	}
	return counts
}

func componentNames() []ComponentName {
	return []ComponentName{
		ComponentEtcd, ComponentAPIServer, ComponentControllerManager, ComponentScheduler, ComponentKubelet,
		ComponentKubeProxy, ComponentContainerd,
	}
}

// runs reports whether a host with these roles runs the component.
func (c *Cluster) runs(roles []Role, name ComponentName) bool {
	switch name {
	case ComponentEtcd:
		return slices.Contains(roles, RoleEtcd)
	case ComponentKubelet, ComponentContainerd:
		return IsNode(roles)
	case ComponentKubeProxy:
		return IsNode(roles) && (c.Network.KubeProxy == nil || *c.Network.KubeProxy)
	}
	return slices.Contains(roles, RoleControlPlane)
}
