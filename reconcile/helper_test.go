package reconcile

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"keelson.dev/keelson/state"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantError wants none when there are no words.
func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

// newPass has a locked, empty state folder, and can reach no host.
func newPass(t *testing.T) *pass {
	r := must(New(Options{State: t.TempDir()}))
	writer := must(r.store.Lock(state.LockOptions{}))
	t.Cleanup(func() { same(t, nil, writer.Close()) })
	return &pass{Reconciler: r, writer: writer}
}
