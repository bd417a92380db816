//go:build lab

package e2e

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"keelson.dev/keelson/test/internal/drive"
)

var seed = flag.Uint64("seed", 1, "picks the moments at which passes are killed")

// stepLine matches a step's line in the log, and gives the step and whether it has ended.
var stepLine = regexp.MustCompile(`^\S+ ([\w.-]+: [a-z -]+): (done in )?`)

// killer picks the moments of one piece of work, through all the passes that it takes.
type killer func(random *rand.Rand) drive.Moment

// atRandom kills twice, each time within a second after one of a pass's first lines.
func atRandom(random *rand.Rand) drive.Moment {
	kills, linesLeft := 0, random.IntN(8)
	return func(line string) (time.Duration, bool) {
		if kills == 2 || !stepLine.MatchString(line) {
			return 0, false
		}
		linesLeft--
		if linesLeft >= 0 {
			return 0, false
		}
		kills, linesLeft = kills+1, random.IntN(20)
		return time.Duration(random.Int64N(int64(time.Second))), true
	}
}

// despiteKills runs a command, and then passes until one is not killed. That one must finish the work.
func despiteKills(c *drive.Cluster, when drive.Moment, args ...string) {
	c.Helper()
	kills := 0
	p := c.StartToKill(when, args...)
	for ; p.Wait() == -1; p = c.StartToKill(when, "reconcile", "--once") {
		kills++
		p.Exits(-1)
	}
	p.Exits(0)
	if kills == 0 {
		c.Fatalf("no pass was killed")
	}
	c.Logf("the work survived %d kills", kills)
}

func TestKills(t *testing.T) { hostChangesUnder(t, atRandom) }

func hostChangesUnder(t *testing.T, kill killer) {
	random := rand.New(rand.NewPCG(*seed, 0))
	c := drive.New(t, "a", "b", "c", "d", "w")
	blank := footprints(c, "b", "w")
	for _, change := range []struct {
		name string
		edit func()
	}{
		{"a creation", func() { c.Put(drive.All, "a"); c.Put(drive.Plane, "b"); c.Put("etcd", "c") }},
		{"a join", func() { c.Put(drive.Worker, "w") }},
		{"a member replacement", func() { c.Drop("b"); c.Put(drive.Plane, "d") }},
		{"a removal", func() { c.Drop("w") }},
	} {
		chapter(t, c, change.name, func(*testing.T) {
			change.edit()
			c.Commit(change.name)
			despiteKills(c, kill(random), "reconcile", "--once")
			c.Whole()
		})
	}
	untouched(c, blank)
}
