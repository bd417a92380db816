package lab

import (
	"io"
	"testing"
	"testing/synctest"
	"time"
)

func TestDelaysDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const delay, gap, text = 25 * time.Millisecond, 10 * time.Millisecond, "abcde"
		source, sender := io.Pipe()
		receiver, sink := io.Pipe()
		start := time.Now()
		go copyLate(sink, source, delay)
		go func() {
			defer sender.Close()
			for i := range len(text) {
				time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
				if _, err := io.WriteString(sender, text[i:i+1]); err != nil {
					t.Error(err)
				}
			}
		}()
		for i := range len(text) {
			got := make([]byte, 1)
			if _, err := io.ReadFull(receiver, got); err != nil {
				t.Fatal(err)
			}
			if at, want := time.Since(start), time.Duration(i)*gap+delay; got[0] != text[i] || at != want {
				t.Errorf("got %q after %s, want %q after %s", got[0], at, text[i], want)
			}
		}
	})
}
