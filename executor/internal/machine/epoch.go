package machine

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

const epochPath = component.WorkDir + "/epoch"

// OvertakenError means that the machine has heard from a newer copy of the state, and has refused this one.
type OvertakenError struct {
	Host string
	Held state.Epoch
}

func (e *OvertakenError) Error() string {
	return fmt.Sprintf("%s now takes orders from %s", e.Host, e.Held.Origin())
}

// overtaken reads the refusal out of what a script has said. It gives nil for any other failure.
func overtaken(host, stderr string) *OvertakenError {
	line, refused := strings.CutPrefix(stderr, "overtaken by ")
	if held := state.ParseEpoch([]byte(line)); refused && held.Serial > 0 {
		return &OvertakenError{Host: host, Held: held}
	}
	return nil
}

// Under returns the host with the epoch that its changes are made under.
func (h Host) Under(epoch state.Epoch) Host {
	h.epoch = epoch
	return h
}

func (s *script) setEpoch(epoch state.Epoch) {
	s.set("epoch", epoch.Encode())
	s.set("epoch_serial", strconv.FormatUint(epoch.Serial, 10))
	s.set("epoch_nonce", epoch.Nonce)
	s.set("epoch_file", epochPath)
	s.include("epoch")
}

// StoreEpoch gives the host its epoch. It does not wait for a script that is running there.
func (h Host) StoreEpoch(ctx context.Context) error {
	s := &script{}
	s.setEpoch(h.epoch)
	s.call("grep -qsF --", h.claim, component.MarkerPath, component.SpareMarkerPath)
	s.call(`[ $? = 0 ] || { echo "the machine no longer carries this host's marker" >&2; exit 1; }`)
	s.call(`take_epoch || { [ $? = 3 ] || echo "cannot write $epoch_file; is its disk full?" >&2; exit 1; }`)
	if err := h.do(ctx, s); err != nil {
		return err
	}
	h.edit(func(host *facts.Host) { host.Epoch = h.epoch })
	return nil
}

// ReadEpoch asks the machine for its epoch afresh.
func (m *Machine) ReadEpoch(ctx context.Context) (state.Epoch, error) {
	data, err := m.ReadFile(ctx, epochPath)
	return state.ParseEpoch(data), err
}

// SetRewound notes whether the machine's etcd data is too old to be believed.
func (m *Machine) SetRewound(rewound bool) {
	m.edit(func(host *facts.Host) { host.Rewound = rewound })
}
