package component

import (
	"net/netip"
	"reflect"
	"slices"
	"sync"
)

// likeHosts has what hosts share whose Machines are equal once they are anonymous. It is rendered from that
// Machine alone, so it cannot depend on anything in which they differ. Each part is rendered when it is first needed.
type likeHosts struct {
	machine Machine
	// whole has the components that name no host.
	whole      map[Name]func() (Component, error)
	routesUnit func() File
	kubelet    func() kubeletParts
	kubeProxy  func() kubeProxyParts
}

func newLikeHosts(l *Layout, machine Machine) *likeHosts {
	like := &likeHosts{
		machine:    machine,
		whole:      map[Name]func() (Component, error){},
		routesUnit: sync.OnceValue(func() File { return l.routesUnit(machine) }),
		kubelet:    sync.OnceValue(func() kubeletParts { return l.kubeletParts(machine) }),
		kubeProxy:  sync.OnceValue(func() kubeProxyParts { return l.kubeProxyParts(machine) }),
	}
	for _, name := range []Name{System, Containerd, Proxy} {
		like.whole[name] = sync.OnceValues(func() (Component, error) { return l.render(name, machine, like) })
	}
	return like
}

// anonymous leaves out what differs within a pool. Every other field, also one that is added later, tells hosts apart.
func (m Machine) anonymous() Machine {
	m.Entry = m.Entry.Anonymous()
	m.PodCIDR, m.System.SmallMTUs = netip.Prefix{}, nil
	return m
}

// hostGroups has the groups of like hosts that were last rendered for, the latest first.
type hostGroups struct {
	mu     sync.Mutex
	recent []*likeHosts
}

// maxHostGroups keeps the search short where no two hosts are alike.
const maxHostGroups = 16

func (l *Layout) like(machine Machine) *likeHosts {
	machine = machine.anonymous()
	groups := &l.groups
	groups.mu.Lock()
	defer groups.mu.Unlock()
	i := slices.IndexFunc(groups.recent, func(like *likeHosts) bool {
		return reflect.DeepEqual(&like.machine, &machine)
	})
	if i < 0 {
		groups.recent = slices.Insert(groups.recent[:min(len(groups.recent), maxHostGroups-1)], 0,
			newLikeHosts(l, machine))
		return groups.recent[0]
	}
	like := groups.recent[i]
	copy(groups.recent[1:], groups.recent[:i])
	groups.recent[0] = like
	return like
}
