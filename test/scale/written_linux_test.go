package scale

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"filippo.io/age"
	"github.com/fsnotify/fsnotify"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

// With the routed network, one more worker is a step on every Node. Bytes in proportion to steps × hosts would make
// four times as many.
func TestTwiceTheHostsAtMostDoubleTheBytesOfAddingOne(t *testing.T) {
	small, large := newCluster(t, 10).addToDirectory(), newCluster(t, 20).addToDirectory()
	t.Logf("adding a worker wrote %d bytes with 10 hosts, and %d with 20", small, large)
	if small == 0 || large > 2*small {
		t.Error("the bytes grow faster than the hosts")
	}
}

// BenchmarkAddWorker adds three in turn: for the cost of the pass, and for the bytes that each kind of state takes.
// Give it -benchtime 1x.
func BenchmarkAddWorker(b *testing.B) {
	keelson := buildKeelson(b)
	for _, size := range []int{100, 1000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			c := newCluster(b, size)
			c.commit(size + 1)
			var spent cost
			spent.run(b, "joined", c.command(keelson)...)
			spent.report(b)
			b.ReportMetric(float64(c.addToDirectory()), "directory-B")
			b.ReportMetric(float64(c.addToBranch()), "git-B")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func (c *cluster) addWorker() {
	c.commit(c.size + 1)
	if steps := len(c.pass(state.Applied).Steps); steps < c.size {
		c.t.Fatalf("%d steps cannot have given %d Nodes a route", steps, c.size)
	}
}

// addToDirectory counts each file as often as it was put in place. The journal is gone
// by the end of a pass, so it is held open from the first plan on.
func (c *cluster) addToDirectory() (written int64) {
	dir := c.options.State
	watcher := expect.Must(fsnotify.NewBufferedWatcher(1 << 16))
	defer watcher.Close()
	for _, below := range []string{".", "secrets", "history"} {
		expect.OK(c.t, watcher.Add(filepath.Join(dir, below)))
	}
	journal := &journalHolder{path: filepath.Join(dir, "journal.jsonl")}
	c.options.Observer = journal
	c.addWorker()
	c.options.Observer = nil
	defer journal.Close()

	last := expect.Must(os.MkdirTemp(dir, "last"))
	defer os.Remove(last)
	for event := <-watcher.Events; event.Name != last; event = <-watcher.Events {
		info, err := os.Stat(event.Name)
		if event.Name == journal.path {
			info, err = journal.Stat()
		}
		// What is gone had a temporary name, and is counted under its last.
		if event.Has(fsnotify.Create) && err == nil {
			written += info.Size()
		}
	}
	return written
}

type journalHolder struct {
	*os.File
	path string
}

func (j *journalHolder) Plan(*diff.Plan) {
	if j.File == nil {
		j.File = expect.Must(os.Open(j.path))
	}
}

func (*journalHolder) Step(state.StepResult, string) {}
func (*journalHolder) Pass(state.Pass)               {}

// addToBranch moves the state to git first, and counts the compressed objects that the repository gains.
func (c *cluster) addToBranch() int64 {
	repo, identity := c.t.TempDir(), expect.Must(age.GenerateX25519Identity())
	c.git(repo, "init", "--bare")
	c.options.AgeIdentities, c.options.AgeRecipients = []age.Identity{identity}, []age.Recipient{identity.Recipient()}
	r := expect.Must(reconcile.New(c.options))
	defer r.Close()
	c.options.State = "git+" + repo + "#state"
	expect.Must(r.MoveState(expect.Must(r.OpenState(c.options.State))))
	before := sizeOf(repo)
	c.addWorker()
	return sizeOf(repo) - before
}

func sizeOf(dir string) (size int64) {
	expect.Must(0, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += expect.Must(entry.Info()).Size()
		}
		return err
	}))
	return size
}
