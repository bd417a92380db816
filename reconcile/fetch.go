package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/state"
)

// fetch reads the followed commit. Without one, repair and renewal go on from the accepted commit.
func (p *pass) fetch(ctx context.Context) {
	if p.source == nil || !p.asked.takesCommit() {
		return
	}
	if p.cache.incomplete {
		p.cache = commitCache{}
	}
	p.target, p.fetched, p.trouble = p.head(ctx)
	_, p.record.Outage = errors.AsType[*git.UnreadableError](p.trouble)
	p.record.Commit, p.record.Digest = p.fetched, ""
	if p.fetched != "" {
		p.noteForcePush(ctx)
		head, _ := p.source.LastHead()
		p.record.Author, p.record.Subject = head.Author, head.Subject
		p.branch = diff.Branch{Name: head.Branch, Named: p.options.Ref != "" || !p.source.IsCheckout()}
	}
	if p.trouble == nil {
		p.record.Digest = p.target.Digest
		p.fillUnseen()
		p.trouble = cmp.Or(p.usable(p.target.Spec), checkUnlocked(p.target))
	}
	if p.trouble == nil {
		p.trouble = p.askSiblings(ctx)
	}
	if p.trouble != nil {
		p.target = nil
	}
	if p.trouble != nil && p.asked.scope() == state.RequestRecoverEtcd {
		p.warn("the recovery goes by the accepted commit: %v", p.trouble)
		p.trouble, p.record.Outage = nil, false
	}
}

// fillUnseen has the next pass read the commit again, if a part of it is still lacking.
func (p *pass) fillUnseen() {
	if len(p.target.Unseen) > 0 {
		p.target = p.filled(p.target, p.writer.Snapshot())
		p.cache.bundle, p.cache.incomplete = p.target, len(p.target.Unseen) > 0
	}
}

// filled takes the add-ons that cannot be read now from the accepted commit, where that has the same.
func (r *Reconciler) filled(target *bundle.Bundle, current *state.State) *bundle.Bundle {
	if len(target.Unseen) == 0 {
		return target
	}
	// A stored commit that cannot be read is reported where it is needed.
	if accepted, _ := r.accepted(current); accepted != nil {
		return target.FilledFrom(accepted)
	}
	return target
}

// noteForcePush warns when the followed ref has left the history that the last pass saw.
func (p *pass) noteForcePush(ctx context.Context) {
	last := p.lastHead()
	if last == "" || last == p.fetched || p.source.IsShallow() {
		return
	}
	if descends, err := p.source.IsAncestor(ctx, last, p.fetched); err == nil && !descends {
		p.forcePush = fmt.Sprintf("the followed ref moved from %.12s to %.12s, which does not descend from it; "+
			"unless --ref or --repo was changed, this is a force push", last, p.fetched)
		p.warn("%s", p.forcePush)
	}
}

// lastHead is the commit of the last pass that could read the repository, in this process or an earlier one.
func (p *pass) lastHead() string {
	saw := func(pass state.Pass) bool { return pass.Commit != "" && !pass.Outage }
	if p.before != nil && saw(*p.before) {
		return p.before.Commit
	}
	// What cannot be read of the history can only cost a warning.
	for pass := range p.store.History().Backward() {
		if saw(pass) {
			return pass.Commit
		}
	}
	return ""
}
