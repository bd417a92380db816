package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
)

// isAncestor searches from both commits in turns. Usually one is a few steps
// behind the other, and to find it either way round spares reading the whole history.
func (o *objects) isAncestor(ctx context.Context, ancestor, descendant plumbing.Hash) (bool, error) {
	asked, reverse := newSearch(descendant, ancestor), newSearch(ancestor, descendant)
	for len(asked.queue) > 0 && ancestor != descendant {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if found, err := asked.step(o); found || err != nil {
			return found, err
		}
		// This is only a short cut, so its failures do not count.
		if found, _ := reverse.step(o); found {
			break
		}
	}
	return false, nil
}

// search looks for a commit in another's history, nearest first.
type search struct {
	goal  plumbing.Hash
	queue []plumbing.Hash
	seen  map[plumbing.Hash]bool
}

func newSearch(from, goal plumbing.Hash) *search {
	return &search{goal: goal, queue: []plumbing.Hash{from}, seen: map[plumbing.Hash]bool{from: true}}
}

// step reads one commit, if any is left.
func (s *search) step(o *objects) (found bool, err error) {
	if len(s.queue) == 0 {
		return false, nil
	}
	hash := s.queue[0]
	s.queue = s.queue[1:]
	commit, err := o.commit(hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) || errors.Is(err, errNotCommit) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, parent := range commit.ParentHashes {
		if !s.seen[parent] {
			s.seen[parent] = true
			s.queue = append(s.queue, parent)
		}
	}
	return hash == s.goal, nil
}
