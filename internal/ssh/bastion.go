package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/spec"
)

// ErrNoBastion means that no target is reached through a bastion of that name.
var ErrNoBastion = errors.New("there is no such bastion")

// Bastion finds one of the targets' bastions, for Scan and Trust, and contacts nothing.
// The name is [user@]host[:port]; the port is needed only to tell two apart.
func (p *Pool) Bastion(targets []Target, name string) (Target, error) {
	if strings.Contains(name, ",") {
		return Target{}, fmt.Errorf("%s is several bastions; name one at a time, from first to last", name)
	}
	wanted, err := parseJump(name)
	if err != nil {
		return Target{}, err
	}
	// Both are keyed by the name in known_hosts: several users of a bastion see one key.
	asWritten, others := map[string]Target{}, map[string]Target{}
	var unroutable error
	for _, target := range targets {
		route, err := p.route(target)
		if err != nil {
			unroutable = cmp.Or(unroutable, err)
			continue
		}
		for i, h := range route[:len(route)-1] {
			found := others
			switch named := strings.EqualFold(wanted.alias, h.alias); {
			case named && wanted.port == h.writtenPort:
				found = asWritten
			case !named && !strings.EqualFold(wanted.alias, h.host), cmp.Or(wanted.port, h.port) != h.port:
				continue
			}
			found[h.knownAs()] = cmp.Or(found[h.knownAs()], targetAt(route[:i+1]))
		}
	}
	if len(asWritten) == 0 {
		asWritten = others
	}
	found := slices.Collect(maps.Values(asWritten))
	switch len(found) {
	case 0:
		return Target{}, errors.Join(ErrNoBastion, unroutable)
	case 1:
		return found[0], nil
	}
	var names []string
	for _, target := range found {
		names = append(names, net.JoinHostPort(target.Address, strconv.Itoa(target.SSH.Port)))
	}
	slices.Sort(names)
	return Target{}, fmt.Errorf("%s could mean several bastions; name one of %s", name, strings.Join(names, ", "))
}

// targetAt is the target that has this route.
func targetAt(route []hop) Target {
	last := route[len(route)-1]
	var jumps []string
	for _, h := range route[:len(route)-1] {
		jumps = append(jumps, h.user+"@"+net.JoinHostPort(h.alias, h.port))
	}
	// resolve has checked it.
	port, _ := strconv.Atoi(last.port)
	return Target{
		Address: last.alias,
		SSH:     spec.SSH{User: last.user, Port: port, Bastion: cmp.Or(strings.Join(jumps, ","), "none")},
	}
}
