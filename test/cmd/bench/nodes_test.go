package main

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestAwaitWantsJustTheseNodesReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &nodeWatch{changed: make(chan struct{}, 1)}
		done := make(chan error, 1)
		go func() { done <- w.await(t.Context(), []string{"a", "b"}) }()
		for _, ready := range []map[string]bool{
			{"a": true}, {"a": true, "b": false}, {"a": true, "b": true, "removed": false},
		} {
			w.update(func() { w.ready = ready })
			synctest.Wait()
			if len(done) > 0 {
				t.Fatalf("%v ended the wait", ready)
			}
		}
		w.update(func() { delete(w.ready, "removed") })
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if w.await(ended, []string{"c"}) == nil {
			t.Error("a wait that was cut short succeeded")
		}
	})
}
