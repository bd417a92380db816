package reconcile

import (
	"path/filepath"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func TestAnOutageIsStoredWithItsPass(t *testing.T) {
	s := newSite(t)
	s.seed()
	expect.Same(t, false, s.once().Outage)
	s.options.Repo = filepath.Join(s.options.Repo, "gone\nfor good")
	s.once()
	stored := *expect.Must(expect.Must(New(s.options)).store.LastPass())
	expect.Same(t, true, stored.InOutage())
	expect.Same(t, "outage\n", errorKey(stored))
}

func TestAnErrorsWordsMakeNoOutage(t *testing.T) {
	pass := state.Pass{Outcome: state.Failed, Error: "repository /srv/state: the push was refused"}
	expect.Same(t, false, pass.InOutage())
	expect.Same(t, pass.Error, errorKey(pass))
}
