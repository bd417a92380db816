package diff

import (
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

// applyAddons applies the objects that changed in the commit or in the cluster, and prunes those that left.
func (p *planner) applyAddons() *step.Step {
	if p.addonsPlanned || p.nodes == nil {
		return nil
	}
	p.addonsPlanned = true
	work := p.addonWork()
	if len(work.Apply) == 0 && slices.Equal(work.Inventory, p.state.Objects) ||
		p.blocked(nil, "apply add-ons", p.outOfScope(), p.noWrites(), p.clusterFailed(state.WorkAddons)) {
		return nil
	}
	var applied []string
	for _, object := range work.Apply {
		applied = append(applied, object.Addon)
	}
	var reasons []string
	if len(applied) > 0 {
		slices.Sort(applied)
		reasons = append(reasons, fmt.Sprintf("apply %s of %s", count(len(work.Apply), "object"), strings.Join(slices.Compact(applied), ", ")))
	}
	for _, object := range work.Prune {
		reasons = append(reasons, "delete "+object.String())
	}
	if len(reasons) == 0 {
		reasons = []string{"update the list of objects that Keelson owns, and delete none"}
	}
	return p.emit(nil, &step.Step{Op: work, Work: state.WorkAddons, Reason: strings.Join(reasons, "; ")}, p.chain)
}

// addonWork leaves each object that cannot be read as it is, in the cluster and in the inventory. A
// request for it would fail the step, and with that the repair of all others.
func (p *planner) addonWork() *op.Addons {
	unreadable := p.unreadableObjects()
	recorded := make(map[state.ObjectID]state.Object, len(p.state.Objects))
	for _, object := range p.state.Objects {
		recorded[object.ObjectID] = object
	}
	work := &op.Addons{}
	allApplied := true
	for _, object := range p.in.Target.Objects {
		have := recorded[object.ObjectID]
		entry := state.Object{ObjectID: object.ObjectID, Addon: object.Addon, Digest: object.Digest, Fields: have.Fields, Keep: object.Keep}
		switch {
		case unreadable[object.ObjectID]:
			entry.Digest = have.Digest
			allApplied = allApplied && have.Digest == object.Digest
		case have.Digest != object.Digest || p.edited(have):
			work.Apply = append(work.Apply, object)
		}
		work.Inventory = append(work.Inventory, entry)
	}
	var kept []state.Object
	for _, object := range p.pruned() {
		// An object whose change waits may still use one that the commit has dropped.
		if unreadable[object.ObjectID] || !allApplied {
			kept = append(kept, object)
		} else {
			work.Prune = append(work.Prune, object)
		}
	}
	slices.Reverse(kept)
	work.Inventory = append(work.Inventory, kept...)
	return work
}

// edited reports whether someone has changed or deleted an object since it was applied.
func (p *planner) edited(object state.Object) bool {
	return p.in.Seen.Objects != nil && !facts.Is(p.in.Seen.Objects[facts.ObjectKey(object.ObjectID)], object.Fields)
}

// unreadableObjects holds the work on each, and names the first few.
func (p *planner) unreadableObjects() map[state.ObjectID]bool {
	const named = 10
	unreadable := map[state.ObjectID]bool{}
	for _, object := range p.state.Objects {
		if fields, exists := p.in.Seen.Objects[facts.ObjectKey(object.ObjectID)]; exists && !fields.Known() {
			unreadable[object.ObjectID] = true
			if len(unreadable) <= named {
				p.blocked(nil, "check add-on "+object.Addon, waiting("%s cannot be read: %s", object, fields.Why()))
			}
		}
	}
	if more := len(unreadable) - named; more > 0 {
		p.blocked(nil, "check add-ons", waiting("%s cannot be read either", count(more, "more object")))
	}
	return unreadable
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
