package executor

import (
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
)

func TestWhichMachinesHaveLostTheirKubelet(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*facts.Host)
		want bool
	}{
		"blank":                 {func(*facts.Host) {}, true},
		"claimed again":         {func(h *facts.Host) { h.Marker = &facts.Marker{} }, true},
		"out of reach":          {func(h *facts.Host) { *h = facts.Host{Access: facts.Unreachable} }, false},
		"with an unknown key":   {func(h *facts.Host) { *h = facts.Host{Access: facts.Denied} }, false},
		"on the Node's boot":    {func(h *facts.Host) { h.BootID = "old" }, false},
		"rebooted":              {func(h *facts.Host) { h.Stamps[string(component.Kubelet)] = facts.Stamp{} }, false},
		"running a kubelet":     {func(h *facts.Host) { h.Units[component.Kubelet.Unit()] = facts.Unit{Running: true} }, false},
		"with a damaged marker": {func(h *facts.Host) { h.Foreign = "a damaged marker" }, false},
	} {
		have := facts.NewHost()
		have.BootID = "new"
		if c.edit(&have); reinstalled(have, facts.Node{Ready: true, BootID: "old"}) != c.want {
			t.Errorf("a machine that is %s: want %t", name, c.want)
		}
	}
}
