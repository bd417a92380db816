package diff

import (
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// applyAddons applies the objects that changed in the commit or in the cluster, and prunes those that left.
func (p *planner) applyAddons() *step.Step {
	if p.addonsPlanned || p.nodes == nil {
		return nil
	}
	p.addonsPlanned = true
	recorded := make(map[state.ObjectID]state.Object, len(p.state.Objects))
	for _, object := range p.state.Objects {
		recorded[object.ObjectID] = object
	}
	s := &step.Step{Action: step.Addons, Work: state.WorkAddons}
	var applied []string
	for _, object := range p.in.Target.Objects {
		have := recorded[object.ObjectID]
		live, exists := p.in.Seen.Objects[facts.ObjectKey(object.ObjectID)]
		if have.Digest != object.Digest || p.in.Seen.Objects != nil && (!exists || live != have.Fields) {
			s.Apply, applied = append(s.Apply, object), append(applied, object.Addon)
		}
		s.Inventory = append(s.Inventory, state.Object{ObjectID: object.ObjectID, Addon: object.Addon, Digest: object.Digest, Fields: have.Fields, Keep: object.Keep})
	}
	s.Prune = p.pruned()
	if len(s.Apply) == 0 && slices.Equal(s.Inventory, p.state.Objects) ||
		p.blocked(nil, "apply add-ons", p.outOfScope(), p.clusterFailed(state.WorkAddons)) {
		return nil
	}
	var reasons []string
	if len(applied) > 0 {
		slices.Sort(applied)
		reasons = append(reasons, fmt.Sprintf("apply %s of %s", count(len(s.Apply), "object"), strings.Join(slices.Compact(applied), ", ")))
	}
	for _, object := range s.Prune {
		reasons = append(reasons, "delete "+object.String())
	}
	if len(reasons) == 0 {
		reasons = []string{"update the list of objects that Keelson owns, and delete none"}
	}
	s.Reason = strings.Join(reasons, "; ")
	return p.emit(nil, s, p.chain)
}

// pruned lists the objects to delete, in the reverse of the order in which they were applied.
func (p *planner) pruned() []state.Object {
	wanted := make(map[state.ObjectID]bool, len(p.in.Target.Objects))
	for _, object := range p.in.Target.Objects {
		wanted[object.ObjectID] = true
	}
	pruned := slices.DeleteFunc(slices.Clone(p.in.State.Objects), func(object state.Object) bool { return wanted[object.ObjectID] || object.Keep })
	slices.Reverse(pruned)
	return pruned
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
