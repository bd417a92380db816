// Package expect holds the assertions that all tests share.
package expect

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Must is for setting a test up with a call that has no reason to fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK ends the test at an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Same fails the test with the difference, and lets it go on.
func Same[T any](t testing.TB, want, got T, options ...cmp.Option) {
	t.Helper()
	addresses := cmpopts.EquateComparable(netip.Addr{}, netip.AddrPort{}, netip.Prefix{})
	if diff := cmp.Diff(want, got, addresses, cmp.Options(options)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Error fails the test unless there is an error with these words.
func Error(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}
