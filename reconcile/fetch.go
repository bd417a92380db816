package reconcile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"keelson.dev/keelson/state"
)

// fetch reads the followed commit. Without one, repair and renewal go on from the accepted commit.
func (p *pass) fetch(ctx context.Context) {
	if p.source == nil || p.asked.destroy {
		return
	}
	p.target, p.fetched, p.trouble = p.head(ctx)
	if p.record.Commit = p.fetched; p.fetched == "" {
		p.trouble = outageError{p.trouble}
	} else {
		p.noteForcePush(ctx)
	}
	if p.trouble == nil {
		p.trouble = p.usable(p.target.Spec)
	}
	if p.trouble != nil {
		p.target = nil
	}
}

// outageError is a repository that cannot be read. It is one line, the first of its pass's error.
type outageError struct{ error }

func (e outageError) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }

func (e outageError) Unwrap() error { return e.error }

var outageLine = regexp.MustCompile(`\Arepository .*`)

// inOutage goes by the text, which is all that a stored pass has.
func inOutage(pass state.Pass) bool {
	return pass.Outcome == state.Failed && outageLine.MatchString(pass.Error)
}

var localPort = regexp.MustCompile(`:\d+->`)

// gist is a pass's error without what differs from one try to the next: how git is down, and our end of a connection.
func gist(pass state.Pass) string {
	return localPort.ReplaceAllString(outageLine.ReplaceAllString(pass.Error, "repository"), "->")
}

// noteForcePush warns when the followed ref has left the history that the last pass saw.
func (p *pass) noteForcePush(ctx context.Context) {
	last := p.lastHead()
	if last == "" || last == p.fetched || p.shallow() {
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
	saw := func(pass state.Pass) bool { return pass.Commit != "" && !inOutage(pass) }
	if p.before == nil {
		return ""
	}
	if saw(*p.before) {
		return p.before.Commit
	}
	// What cannot be read of the history can only cost a warning.
	history, _ := p.store.History()
	for _, pass := range slices.Backward(history) {
		if saw(pass) {
			return pass.Commit
		}
	}
	return ""
}

// shallow reports whether the repository is a clone that lacks the history to tell a force push by, as on CI runners.
func (p *pass) shallow() bool {
	top := p.source.String()
	return filepath.IsAbs(top) && slices.ContainsFunc([]string{".git/shallow", "shallow"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(top, name))
		return err == nil
	})
}
