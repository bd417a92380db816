package diff_test

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// event is a scenario's command for something that happens outside git.
func (s *scenario) event(verb, first, more string) (err error) {
	if known, err := s.spaceEvent(verb, first, more); known {
		return err
	}
	if known, err := s.networkEvent(verb, first); known {
		return err
	}
	if known, err := s.adoptionEvent(verb, first); known {
		return err
	}
	if s.addonEvent(verb, first, more) || s.segmentEvent(verb, first) {
		return nil
	}
	switch verb {
	case "blind":
		s.blind(first + " " + more)
	case "wait":
		var span time.Duration
		span, err = time.ParseDuration(first)
		s.now = s.now.Add(span)
	case "destroy":
		flags := strings.Fields(first + " " + more)
		s.state.Apply(s.state.BeginDestroy(state.Request{
			Purge: slices.Contains(flags, "--purge"), SkipHooks: slices.Contains(flags, "--skip-hooks"),
		}))
	case "capacity":
		node := s.nodes[first]
		node.Capacity = spec.Room{Pods: 110, MilliCPU: 2000, Memory: 4 << 30}
		node.Allocatable = spec.Component{}.Allocatable(node.Capacity)
		s.nodes[first] = node
	case "pod":
		words := strings.Fields(more)
		has := func(word string) bool { return slices.Contains(words, word) }
		if s.pods == nil {
			s.pods = map[string]facts.Pods{}
		}
		s.pods[first] = append(s.pods[first], facts.Pod{
			Name: words[0], Unmanaged: has("unmanaged"), EmptyDir: has("empty-dir"), Unplaceable: has("unplaceable"),
		})
	case "give-up":
		request, unbegun := s.state.Unbegun()
		if !unbegun {
			s.logf("it is too late")
			break
		}
		change, _ := s.state.Cancel(request.ID)
		s.state.Apply(change)
	case "forget":
		s.state.Cluster = s.state.Cluster.Forgetting(strings.Split(first, ","))
	case "show-leftovers":
		for _, leftover := range s.state.Cluster.Leftovers {
			s.logf("%s at %s", leftover.Host.Name, leftover.Host.Address)
		}
	case "restore":
		s.requestRestore()
		s.limitVersions(first, more)
	case "recover":
		s.requestRecovery(first)
	case "rotate":
		var purposes []pki.Purpose
		if first != "leaves" {
			purposes = append(purposes, pki.Purpose(first))
		}
		s.keys, err = s.keys.Rotate("request", purposes, s.now)
	case "lose-state":
		fresh := *s.keys
		fresh.ClusterID = "c9"
		s.keys, s.state = &fresh, &state.State{}
	case "forget-network":
		s.state.Cluster.Network = state.PodNetwork{Move: s.state.Cluster.Network.Move}
	case "old-keys":
		s.keys = testKeys()
	case "stray-member":
		s.addMember(first, netip.MustParseAddr(addressOf("99")))
	case "ceph":
		for name := range strings.FieldsSeq(more) {
			s.addDaemon(first, s.at(addressOf(first)), name)
		}
	case "ceph-error":
		s.cephError = first == "on"
	case "volume":
		s.volumes[first] = append(s.volumes[first], more)
	case "forget-work":
		record := s.state.Hosts[first]
		record.Reboot = false
		s.state.Cluster.Storage, s.state.Hosts[first] = nil, record
	case "show-ceph":
		s.log(s.showCeph())
	case "show":
		s.show()
	default:
		for name := range strings.SplitSeq(first, ",") {
			err = errors.Join(err, s.befall(verb, name, more))
		}
	}
	return err
}

func (s *scenario) befall(verb, name, more string) error {
	m, unit := s.at(addressOf(name)), component.Name(more).Unit()
	switch verb {
	case "off":
		m.off = true
	case "on":
		m.noSSH = false
		s.boot(m)
	case "cut-ssh":
		m.noSSH = true
	case "reinstall":
		m.reinstall()
	case "lose-data":
		m.loseData()
	case "move":
		s.move(addressOf(name), addressOf(more))
	case "second-address":
		m.spare = netip.MustParseAddr(addressOf(more))
	case "use-all-members":
		m.etcd = nil
		for _, e := range s.members {
			m.etcd = append(m.etcd, component.Server{Name: e.name, Address: e.peer})
		}
	case "stop":
		m.stop(component.Name(more))
	case "mask":
		m.disk.Units[unit] = facts.Unit{Masked: true}
	case "unmask":
		m.disk.Units[unit] = facts.Unit{}
	case "edit":
		m.disk.Files[more] = "edited"
	case "foreign":
		m.disk.Foreign = more
	case "mark":
		m.disk.Marker = &facts.Marker{ClusterID: "other", ClusterName: more, Name: name}
	case "reboot":
		s.requestReboot(name)
	case "needs-reboot":
		m.disk.RebootRequired, m.alwaysNeedsReboot = true, more == "always"
	case "fall-back":
		stamp := m.disk.Stamps[more]
		stamp.Version.Minor, stamp.Digest = stamp.Version.Minor-1, "earlier"
		m.disk.Stamps[more] = stamp
	case "old-node":
		s.nodes[name] = facts.Node{
			Silent: true, Managed: component.NodeMeta(spec.Host{}, []spec.Role{spec.RoleWorker}).Keys(),
		}
	case "demote":
		s.memberOn(m).learner = true
	case "delete-node":
		delete(s.nodes, name)
	case "cordon":
		node := s.nodes[name]
		node.Cordoned = true
		s.nodes[name] = node
	case "label":
		node := s.nodes[name]
		node.Meta.Labels = maps.Clone(node.Meta.Labels)
		node.Meta.Labels[more] = "theirs"
		s.nodes[name] = node
	default:
		return errors.New("no such command")
	}
	return nil
}

// show tells what is true in the world.
func (s *scenario) show() {
	var members, nodes, marked []string
	for _, e := range s.members {
		members = append(members, e.name+map[bool]string{true: "(learner)"}[e.learner])
	}
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		nodes = append(nodes, name+map[bool]string{true: "(cordoned)"}[s.nodes[name].Cordoned])
	}
	for _, address := range slices.Sorted(maps.Keys(s.machines)) {
		if marker := s.machines[address].disk.Marker; marker != nil {
			marked = append(marked, marker.Name)
		}
	}
	if !s.state.Cluster.Phase.Exists() {
		members, nodes = nil, nil
	}
	s.log(strings.Join(slices.Concat([]string{string(s.state.Cluster.Phase) + "; members:"}, members,
		[]string{"| Nodes:"}, nodes, []string{"| markers:"}, marked), " "))
}
