package reconcile

import (
	"path/filepath"
	"testing"

	"keelson.dev/keelson/state"
)

func TestAnOutageIsStoredWithItsPass(t *testing.T) {
	s := newSite(t)
	s.seed()
	same(t, false, s.once().Outage)
	s.options.Repo = filepath.Join(s.options.Repo, "gone\nfor good")
	s.once()
	stored := *must(must(New(s.options)).store.LastPass())
	same(t, true, inOutage(stored))
	same(t, "outage\n", gist(stored))
}

func TestAnErrorsWordsMakeNoOutage(t *testing.T) {
	pass := state.Pass{Outcome: state.Failed, Error: "repository /srv/state: the push was refused"}
	same(t, false, inOutage(pass))
	same(t, pass.Error, gist(pass))
}
