package spec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// sharing has the top-level keys that the parser resolves. A Cluster has only their outcome.
type sharing struct {
	// The path of a file whose keys this one [inherits](#sharing-a-base).
	Extends string `json:"extends,omitempty"`
	// Settings that hosts share, by [the pool's](#pools) name. A pool takes a host's keys, less `name`, `address`,
	// `internalAddress` and `pool`.
	Pools map[string]hostPool `json:"pools,omitempty"`
	// [Kernel parameters](#sysctls) for every host.
	Sysctls Sysctls `json:"sysctls,omitempty"`
}

// membership has a host's key that the parser resolves.
type membership struct {
	// The [pool](#pools) whose keys the host inherits. That may give it its `roles`.
	Pool string `json:"pool,omitempty"`
}

// hostPool is what hosts may share. None of its keys is required.
type hostPool Host

// machineKeys are those of a Host that only one machine can have.
func machineKeys() []string {
	return []string{"name", "address", "internalAddress", "internalAddressIPv6"}
}

// poolSet gives hosts their pools' keys and the cluster's sysctls.
type poolSet struct {
	walker
	// everyHost has what the cluster gives all hosts, and pools has that too.
	everyHost pairs
	pools     map[string]pairs
	// unknown has, for each name that no pool has, the keys that give it.
	unknown map[string][]keyPath
}

// resolvePools takes the keys of sharing out of the top level, and gives what they say to the hosts. It reports
// whether the outcome is of a size to be walked.
func (w walker) resolvePools(top pairs) (rest pairs, shared sharing, ok bool) {
	named, rest := top.split(w.fields(reflect.TypeFor[sharing]()).names...)
	set := poolSet{walker: w, pools: map[string]pairs{}, unknown: map[string][]keyPath{}}
	if one, given := named.given("sysctls"); given {
		set.everyHost = pairs{one}
	}
	if i := named.index("pools"); i >= 0 && named[i].value.isMap() {
		named[i].value = set.read(named[i].value)
	}
	// Pools are judged where they stand, so that one without hosts is, too.
	w.decode(w.mapOf(w.file.layer(), named).node, &shared)
	if i := rest.index("hosts"); i >= 0 && rest[i].value.node.Kind == yaml.SequenceNode {
		if rest[i].value.node, ok = set.hosts(rest[i].value); !ok {
			return nil, shared, false
		}
	}
	set.reportUnknown()
	return rest, shared, true
}

// read notes each pool, and gives the map of them with their nulls resolved.
func (s poolSet) read(written layer) layer {
	all := s.pairsOf(written)
	for i, one := range all {
		if one.removes {
			continue
		}
		keys := s.mergePairs(s.everyHost, s.pairsOf(one.value), reflect.TypeFor[Host]())
		// Any other key is the pool's fault alone.
		s.pools[one.key.Value], _ = keys.split(s.fields(reflect.TypeFor[hostPool]()).names...)
		if one.value.isMap() {
			all[i].value = s.mapOf(one.value, keys)
		}
	}
	return s.mapOf(written, all)
}

func (s poolSet) hosts(written layer) (_ *yaml.Node, ok bool) {
	list := *written.node
	list.Content = slices.Clone(list.Content)
	// The key has not been walked yet, and errors need its file.
	s.moved["hosts"] = move{file: written.file}
	var budget document.Budget
	for i, item := range list.Content {
		at := keyPath("hosts").index(i)
		host := layer{document.Resolve(item), written.file, at}
		if !host.isMap() || s.everyHost == nil && !namesPool(host.node) {
			continue
		}
		s.lines[at] = item.Line
		list.Content[i] = s.mapOf(host, s.host(s.pairsOf(host), at)).node
		list.Content[i].Line = item.Line
		if !budget.Spend(list.Content[i]) {
			s.addAt(item.Line, at, "with their pools' keys, the hosts pass the limit of a file's values or text",
				"shorten the pools, or split the hosts into several clusters")
			return nil, false
		}
	}
	return &list, true
}

func namesPool(host *yaml.Node) bool {
	return slices.ContainsFunc(document.Entries(host), func(entry document.Entry) bool {
		return entry.Key.Value == "pool"
	})
}

func (s poolSet) host(written pairs, at keyPath) pairs {
	shape := reflect.TypeFor[Host]()
	member, given := written.given("pool")
	_, own := written.split("pool")
	if !given {
		// Without a pool, only its sysctls lie over anything.
		sysctls, rest := own.split("sysctls")
		return append(rest, s.mergePairs(s.everyHost, sysctls, shape)...)
	}
	s.lines[at.key("pool")] = member.key.Line
	name, legible := s.value(member.value.node, reflect.TypeFor[string](), at.key("pool")).(string)
	inherited, known := s.pools[name]
	if legible && !known {
		s.unknown[name] = append(s.unknown[name], at.key("pool"))
	}
	if _, hasRoles := inherited.given("roles"); !hasRoles && own.index("roles") < 0 {
		if known {
			s.refuse(keyPath("pools").key(name).key("roles"), "this pool has no roles, and nor has "+s.mention(at),
				howToAdd("", reflect.TypeFor[[]Role]()))
		}
		s.unread[at.key("roles")] = true
	}
	return s.mergePairs(inherited, own, shape)
}

// reportUnknown names each unknown pool once, since renaming a pool leaves all its hosts with the old name.
func (s poolSet) reportUnknown() {
	if s.isUnread("pools") {
		return
	}
	known := slices.Sorted(maps.Keys(s.pools))
	for _, name := range slices.Sorted(maps.Keys(s.unknown)) {
		uses := s.unknown[name]
		message, remedy := "no pool is named "+quote(name), "add it under pools"
		if len(uses) > 1 {
			message += fmt.Sprintf(", which %d hosts ask for", len(uses))
		}
		if meant, near := closest(name, known); near {
			remedy = "did you mean " + quote(meant) + "?"
		} else if len(known) > 0 && len(known) <= 10 {
			var quoted []string
			for _, other := range known {
				quoted = append(quoted, quote(other))
			}
			remedy += ", or use " + oneOf(quoted)
		}
		s.add(uses[0], message, remedy)
	}
}

func (r *report) checkSharing(c *Cluster, shared sharing) {
	r.checkSysctls("sysctls", shared.Sysctls)
	for _, name := range slices.Sorted(maps.Keys(shared.Pools)) {
		r.checkHostSettings(keyPath("pools").key(name), c, Host(shared.Pools[name]))
	}
}
