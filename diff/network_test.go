package diff_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// networkEvent is a scenario's command for the network between hosts.
func (s *scenario) networkEvent(verb, first string) (known bool, err error) {
	switch verb {
	case "block":
		var port uint64
		port, err = strconv.ParseUint(first, 10, 16)
		s.blockedWays = append(s.blockedWays, state.Way(port))
	case "bring-plugin":
		s.file.bringPlugin()
	case "show-plugins":
		s.showPlugins()
	case "show-network":
		var lines []string
		for _, e := range s.file.hosts {
			if m := s.at(e.address); hasRoutes(m) {
				have := m.disk.Transport
				lines = append(lines, fmt.Sprintf("%s sends %d, receives %d", e.name, have.Send, have.Receives()))
			}
		}
		s.log(strings.Join(lines, "; "))
	default:
		return false, nil
	}
	return true, err
}

func hasRoutes(m *machine) bool {
	_, installed := m.disk.Stamps[string(component.Routes)]
	return installed
}

func (c *cluster) chooseNetwork(s *step.Step) error {
	if !slices.Contains(c.blockedWays, state.Direct) {
		return nil
	}
	c.state.Apply(op.Choose(state.Way(s.Layout.Spec.Network.VXLANPort()), c.state))
	return errOutdated
}

// moveNetwork looks at every Node that stays, also one that is off: it will boot with what it has.
func (c *cluster) moveNetwork(s *step.Step, o *op.MoveNetwork) error {
	if len(o.Peers) > 1 && slices.Contains(c.blockedWays, o.To.Send) {
		return errors.New("the new way does not work")
	}
	// A beginning and a way back wait for no Node, and a disk that was put back may have anything.
	if o.From.Stage == "" || o.From.Stage == state.Opening && o.To.Stage == "" ||
		o.From.Stage == state.Switching && o.To.Stage != "" {
		return nil
	}
	for _, entry := range s.Layout.Spec.Hosts {
		m, record := c.at(entry.Address), c.state.Hosts[entry.Name]
		staysNode := record.Node && spec.IsNode(entry.Roles)
		if !staysNode || !hasRoutes(m) || !m.disk.Is(c.state.Cluster.ID, entry.Name) {
			continue
		}
		have := m.disk.Transport
		if !slices.Contains(have.Receives(), o.To.Send) || !slices.Contains(o.To.Receives(), have.Send) {
			return breach("it cuts off the pods of " + entry.Name)
		}
	}
	return nil
}
