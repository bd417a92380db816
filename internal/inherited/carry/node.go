package carry

import (
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// Labels and taints that the kubelet or a controller keeps up to date. They stay on the Node; in the cluster file,
// Keelson would undo each change to them.
var (
	automaticLabel = regexp.MustCompile(`^(kubernetes\.io/(hostname|os|arch)$|(topology\.[^/]*csi[^/]*|` +
		`(.+\.)?(beta\.kubernetes\.io|feature\.node\.kubernetes\.io|kubevirt\.io|cilium\.io|keelson\.dev))/|` +
		`nvidia\.com/(gpu|cuda|mig|mps|vgpu|gfd)[-.])`)
	automaticTaint = regexp.MustCompile(`^((node|node\.cloudprovider)\.kubernetes\.io/|` +
		`(.+\.)?(cilium\.io|keelson\.dev)/|weave\.works/kured|\w+ClusterAutoscaler$)`)
)

// Roles lists the jobs that a host does. One that has another role is a worker too if ordinary pods can come there.
func Roles(seen *inherited.Inspection, host inherited.Host) (roles []spec.Role) {
	if host.Runs(spec.ComponentEtcd) {
		roles = append(roles, spec.RoleEtcd)
	}
	if host.Runs(spec.ComponentAPIServer) {
		roles = append(roles, spec.RoleControlPlane)
	}
	node, isNode := seen.Node(host)
	reserved := slices.ContainsFunc(node.Meta.Taints, func(taint spec.Taint) bool {
		return strings.HasPrefix(taint.Key, "node-role.kubernetes.io/") && taint.Effect != spec.PreferNoSchedule
	})
	if isNode && (len(roles) == 0 || !reserved) {
		roles = append(roles, spec.RoleWorker)
	}
	return roles
}

func (d *Description) entryOf(host inherited.Host) spec.Host {
	entry := spec.Host{Name: host.Entry.Name, Address: host.Entry.Address, Roles: Roles(d.seen, host)}
	entry.SSH = unlessUsual(host.Entry.SSH, d.Spec.SSH)
	if address := d.seen.Address(host); address.String() != entry.Address {
		entry.InternalAddress = address
	}
	node, _ := d.seen.Node(host)
	if d.Spec.Network.DualStack() {
		entry.InternalAddressIPv6 = node.AddressIPv6
	}
	implied := component.NodeMeta(entry, entry.Roles)
	for key, value := range node.Meta.Labels {
		if same, isImplied := implied.Labels[key]; isImplied && same == value || automaticLabel.MatchString(key) {
			continue
		}
		if entry.Labels == nil {
			entry.Labels = map[string]string{}
		}
		entry.Labels[key] = value
	}
	for _, taint := range node.Meta.Taints {
		if !slices.Contains(implied.Taints, taint) && !automaticTaint.MatchString(taint.Key) {
			entry.Taints = append(entry.Taints, taint)
		}
	}
	return entry
}
