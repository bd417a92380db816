package observe

import (
	"time"

	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/ssh"
)

// A login that has been refused twice in a row is left alone for a time that doubles, or the server might ban this machine.
const firstLoginHold, longestLoginHold = time.Minute, 15 * time.Minute

// refusedLogin is a machine whose last observations were all turned away.
type refusedLogin struct {
	machine *machine.Machine
	times   int
	at      time.Time
}

// holds is false once a step has got in, as after a reimage.
func (r refusedLogin) holds() bool {
	return r.times > 1 && time.Since(r.at) < min(firstLoginHold<<min(r.times-2, 10), longestLoginHold) && r.machine.Facts().LoginRefused
}

// noteLogins counts the refusals of an observation, and forgets every other target. The caller holds e.mu.
func (e *Fleet) noteLogins(targets []ssh.Target, machines []*machine.Machine) {
	refused := map[ssh.Target]refusedLogin{}
	for i, m := range machines {
		if before := e.refused[targets[i]]; before.machine == m {
			refused[targets[i]] = before
		} else if m.Facts().LoginRefused {
			refused[targets[i]] = refusedLogin{m, before.times + 1, time.Now()}
		}
	}
	e.refused = refused
}

// RetryLogins has the next observation try the logins that were refused. It must not overlap with Observe.
func (e *Fleet) RetryLogins() { e.refused = nil }
