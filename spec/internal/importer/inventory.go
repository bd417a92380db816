package importer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec/internal/source"
)

// maxGroupDepth also ends a circle of groups.
const maxGroupDepth = 16

// inventory is Ansible's list of hosts and groups.
type inventory struct {
	// machines are in the file's order.
	machines []*machine
	byName   map[string]*machine
	groups   map[string]*group
	// variables has every one, wherever it stands, and used the names of those that were asked for.
	variables []*source.Value
	used      map[string]bool
}

type group struct {
	name    string
	depth   int
	parents []*group
	vars    []*source.Value
}

type machine struct {
	name string
	// entries are its own mentions, and groups those that name it.
	entries []*source.Value
	groups  []*group
}

func (c *cluster) readGroups(root *source.Value) *inventory {
	i := &inventory{byName: map[string]*machine{}, groups: map[string]*group{}, used: map[string]bool{}}
	all := i.group("all")
	for _, given := range root.Fields() {
		c.readGroup(i, given, all)
	}
	for range maxGroupDepth {
		for _, g := range i.groups {
			for _, parent := range g.parents {
				g.depth = min(max(g.depth, parent.depth+1), maxGroupDepth)
			}
		}
	}
	return i
}

func (i *inventory) group(name string) *group {
	// Kubespray's groups once had dashes.
	name = strings.ReplaceAll(name, "-", "_")
	if i.groups[name] == nil {
		i.groups[name] = &group{name: name}
	}
	return i.groups[name]
}

func (c *cluster) readGroup(i *inventory, given *source.Value, parent *group) {
	g := i.group(given.Name())
	if g != parent {
		g.parents = append(g.parents, parent)
	}
	for _, part := range given.Fields() {
		switch part.Name() {
		case "vars":
			g.vars = append(g.vars, part)
			i.variables = append(i.variables, part.Fields()...)
		case "children":
			for _, child := range part.Fields() {
				c.readGroup(i, child, g)
			}
		case "hosts":
			for _, entry := range part.Fields() {
				c.readMachines(i, entry, g)
			}
		default:
			part.Refuse("this is no part of a group, so a machine would be left out",
				"put it under hosts, children or vars")
		}
	}
}

var numberRange = regexp.MustCompile(`^([^\[]*)\[(\d{1,5}):(\d{1,5})\]([^\[]*)$`)

func (c *cluster) readMachines(i *inventory, entry *source.Value, g *group) {
	i.variables = append(i.variables, entry.Fields()...)
	names := []string{entry.Name()}
	if match := numberRange.FindStringSubmatch(entry.Name()); match != nil {
		// The pattern has only digits.
		first, _ := strconv.Atoi(match[2])
		last, _ := strconv.Atoi(match[3])
		names = nil
		for n := first; n <= last && c.fits(len(i.machines)+len(names), entry); n++ {
			names = append(names, fmt.Sprintf("%s%0*d%s", match[1], len(match[2]), n, match[4]))
		}
	}
	if len(names) == 0 || strings.ContainsAny(names[0], "[:") {
		entry.Refuse("this is not a host's name, nor a range such as node[01:09]",
			"list each host, with its port in ansible_port")
		return
	}
	for _, name := range names {
		m := i.byName[name]
		if m == nil {
			m = &machine{name: name}
			i.byName[name], i.machines = m, append(i.machines, m)
		}
		m.entries, m.groups = append(m.entries, entry), append(m.groups, g)
	}
}

// allGroups lists those that hold the machine, at any depth, in the order in which their variables give way.
func (m *machine) allGroups() []*group {
	found := map[*group]bool{}
	var add func([]*group)
	add = func(groups []*group) {
		for _, g := range groups {
			if !found[g] {
				found[g] = true
				add(g.parents)
			}
		}
	}
	add(m.groups)
	return slices.SortedFunc(maps.Keys(found), func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.name, b.name))
	})
}

func (m *machine) isIn(names ...string) bool {
	return slices.ContainsFunc(m.allGroups(), func(g *group) bool { return slices.Contains(names, g.name) })
}

// lookup finds a machine's variable by any of its names. One that is not set reads as empty.
type lookup func(names ...string) *source.Value

func (i *inventory) variablesOf(m *machine) lookup {
	var places []*source.Value
	for _, g := range m.allGroups() {
		places = append(places, g.vars...)
	}
	places = append(places, m.entries...)
	return func(names ...string) *source.Value {
		for _, name := range names {
			i.used[name] = true
		}
		for _, place := range slices.Backward(places) {
			for _, name := range names {
				if value := place.Get(name); value.Line() != 0 {
					return value
				}
			}
		}
		return m.entries[0].Get(names[0])
	}
}

// noteUnused speaks of each variable once, since a dump of an inventory repeats all of them for every host.
func (i *inventory) noteUnused(advice func(name string) string) {
	for _, variable := range i.variables {
		if name := variable.Name(); !i.used[name] && !variable.Blank() {
			i.used[name] = true
			variable.Note(NotCarried, cmp.Or(advice(name), noCounterpart))
		}
		variable.Take()
	}
}
