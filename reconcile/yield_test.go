package reconcile

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile/internal/sitetest"
)

func TestEachBatchOfTheLoopLooksForOtherContent(t *testing.T) {
	for interval, follows := range map[time.Duration]bool{time.Hour: true, 0: false} {
		s := newSite(t)
		s.seed()
		p := &pass{Reconciler: expect.Must(New(s.options))}
		p.hints.Interval = interval
		p.target, p.fetched, _ = p.head(t.Context())
		synctest.Test(t, func(t *testing.T) {
			watch, end := p.watchHead(t.Context())
			yieldsAfter := func(file string) bool {
				s.Commit(file)
				time.Sleep(2 * lookInterval)
				watch.beforeBatch(t.Context())
				select {
				case <-watch.moved:
					return true
				default:
					return false
				}
			}
			expect.Same(t, false, yieldsAfter(sitetest.File+"\n# the same content\n"))
			expect.Same(t, follows, yieldsAfter(strings.Replace(sitetest.File, "1.33.4", "1.33.5", 1)))
			expect.Same(t, follows, end())
		})
	}
}
