package facts_test

import (
	"os"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/state"
)

func TestFormat2MarkerAndEpoch(t *testing.T) {
	file := func(name string) string { return encode(string(expect.Must(os.ReadFile("testdata/v2/" + name)))) }
	host := expect.Must(facts.Parse(output("marker "+file("marker.json"), "epoch "+file("epoch"))))

	want := expect.Must(facts.ParseMarker([]byte(v1File("marker.json"))))
	want.FormatVersion = 2
	expect.Same(t, want, host.Marker)
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	expect.Same(t, state.Epoch{
		Serial: 7, Nonce: "a1b2c3d4e5", Time: at, State: "/var/lib/keelson", Machine: "runner",
		Commit: "abcd", CommitTime: at.Add(-time.Hour),
	}, host.Epoch)
}
