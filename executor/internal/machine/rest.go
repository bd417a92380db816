package machine

import (
	"context"
	"strconv"
	"time"

	"keelson.dev/keelson/internal/facts"
)

// restLimit is how long a script of an earlier pass may hold up all hosts.
const restLimit = 5 * time.Minute

// AwaitRest waits until no script changes the machine. The next probe tells whether that came about.
func (m *Machine) AwaitRest(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, restLimit+probeTimeout)
	defer cancel()
	s := &script{}
	s.call("flock -s -w", strconv.Itoa(int(restLimit.Seconds())), "/run/systemd", "true")
	_ = m.do(ctx, s)
}

// GiveUpOnRest takes a busy machine for one that is out of reach, until a probe finds it at rest.
func (m *Machine) GiveUpOnRest() facts.Host {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.facts = stillBusy()
	return m.facts
}

func stillBusy() facts.Host {
	return facts.Host{
		Access: facts.Unreachable, Busy: true,
		Problem: "a script of an earlier pass is still changing it; wait, or find it there with `lslocks | grep " +
			"/run/systemd`",
	}
}
