package facts

import (
	"errors"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestAnUnknownFactIsNeitherYesNorNo(t *testing.T) {
	for why, fact := range map[string]Observed[bool]{
		"it was not observed": {},
		"no route":            Unknown[bool]("no route"),
		"timeout":             Observe(true, errors.New("timeout")),
	} {
		expect.Same(t, why, fact.Why())
		expect.Same(t, false, fact.Known() || Is(fact, true) || Is(fact, false))
	}
}

func TestAKnownNoIsKnown(t *testing.T) {
	fact := Observe(false, nil)
	expect.Same(t, "", fact.Why())
	expect.Same(t, true, fact.Known() && Is(fact, false) && !Is(fact, true))
}
