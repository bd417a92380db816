package snapshot

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestPrune(t *testing.T) {
	s := open(t, withKeys(t, Options{}))
	save(t, s, "mine", 0)
	drop(t, s, "auto-d", 1)
	save(t, s, "auto-c", 2)
	overwrite(t, s, "auto-c.damaged", "set aside")
	save(t, s, "auto-b", 3)
	drop(t, s, "auto-a", 4)
	wantError(t, s.Prune(t.Context(), "auto-", 0), nil, "keep 1 or more")
	expect.OK(t, s.Prune(t.Context(), "auto-", 4))
	wantList(t, s, "mine local", "auto-d local", "auto-c local", "auto-b local", "auto-a local")
	expect.OK(t, s.Prune(t.Context(), "auto-", 2))
	wantFiles(t, s, "auto-a.db", "auto-b.db", "auto-b.json", "auto-b.keys.age", "mine.db", "mine.json", "mine.keys.age")
}

func TestPruneKeepsOlderOnesWhileTheNewestIsDamaged(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			s := open(t, withKeys(t, Options{}))
			save(t, s, "old", 1)
			save(t, s, "a", 2)
			overwrite(t, s, damage.file, damage.content)
			wantError(t, s.Prune(t.Context(), "", 1), ErrDamaged, damage.file)
			fetch(t, s, "old")
		})
	}
}
