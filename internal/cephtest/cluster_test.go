//go:build lab

package cephtest

import (
	"slices"
	"strings"
	"testing"
)

func TestObjectOutlastsRestartsAndReplacements(t *testing.T) {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c := Start(t, Options{OSDs: map[string][]int{"w-1": {0}}})
	must(c.CreatePool(ctx, "data", 1, 1))
	must(c.Put(ctx, "data", "word", []byte("hello")))

	refusal, err := c.Run(ctx, "osd", "safe-to-destroy", "0")
	must(err)
	if refusal.Code == 0 || !strings.Contains(refusal.Stderr, "EBUSY") {
		t.Fatalf("the only OSD is safe to destroy: %+v", refusal)
	}
	must(c.StopOSD(ctx, 0))
	must(c.StartOSD(ctx, 0))
	data, err := c.Get(ctx, "data", "word")
	must(err)
	if string(data) != "hello" {
		t.Fatalf("the object holds %q", data)
	}

	must(c.AddMonitor(ctx, "b"))
	must(c.RemoveMonitor(ctx, "a"))
	must(c.WaitHealthy(ctx))
	status, err := c.Status(ctx)
	must(err)
	if !slices.Equal(status.Quorum, []string{"b"}) {
		t.Fatalf("the quorum is %v", status.Quorum)
	}

	must(c.WipeOSD(ctx, 0))
	if c.StartOSD(ctx, 0) == nil {
		t.Fatal("a wiped OSD started")
	}
}
