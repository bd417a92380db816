package op

import (
	"cmp"
	"fmt"
	"time"

	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// Prove shows that pods start on some Nodes, and reach other Nodes' pods and Services.
type Prove struct {
	defaults
	Hosts []spec.Host
}

func (*Prove) Action(Target) Action { return "prove" }

func (*Prove) Effects(Target) Effects { return Effects{} }

func (o *Prove) Key() string { return fmt.Sprint(o.Names()) }

// Names are those of its hosts.
func (o *Prove) Names() (names []string) {
	for _, host := range o.Hosts {
		names = append(names, host.Name)
	}
	return names
}

func (o *Prove) Done(_ Target, current *state.State, _ time.Time) state.Change {
	change := state.Change{Hosts: map[string]*state.Host{}}
	for _, name := range o.Names() {
		if host, known := current.Hosts[name]; known {
			host.Unproven = ""
			change.Hosts[name] = &host
		}
	}
	return change
}

// DueForProof is for a Node on which pods may not work, after a change that is not put back.
func DueForProof(on Target, current *state.State) state.Change {
	return editHost(on, current, markUnproven)
}

func markUnproven(host *state.Host) {
	if host.Node {
		host.Unproven = cmp.Or(host.Unproven, state.UnprovenChange)
	}
}
