package diff

import "keelson.dev/keelson/internal/facts"

// Broken returns Compute with one check of quorum made to allow everything.
func Broken(check string) func(Input) *Plan {
	return func(in Input) *Plan {
		p := newPlanner(in)
		switch check {
		case "CanAdd":
			p.canAdd = func(facts.Etcd, string) error { return nil }
		case "CanRemove":
			p.canRemove = func(facts.Etcd, uint64) error { return nil }
		case "CanRestart":
			p.canRestart = func(facts.Etcd, uint64) error { return nil }
		}
		return p.compute()
	}
}
