package observe

import (
	"keelson.dev/keelson/executor/internal/machine"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// Visit gives the machine at an entry, which is not probed and takes no part in observations.
func (f *Fleet) Visit(entry spec.Host) *machine.Machine {
	return machine.New(f.pool.Host(targetOf(entry)), facts.Host{})
}
