package scale

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/fleet"
)

// BenchmarkPass runs `keelson reconcile --once` with nothing to do: it logs in to every host, observes, plans and
// records.
func BenchmarkPass(b *testing.B) {
	keelson := buildKeelson(b)
	for _, size := range []int{100, 1000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			measure(b, "Nothing to do", newCluster(b, size).command(keelson)...)
		})
	}
}

// BenchmarkPlanFrom runs `keelson plan --from`, which contacts no host, in turns with the first release.
func BenchmarkPlanFrom(b *testing.B) {
	keelson := buildKeelson(b)
	release, err := drive.BuildRelease(drive.FirstRelease)
	expect.OK(b, err)
	// The hosts from the given one on have other addresses.
	file := func(size, moved int) []byte {
		return fleet.ClusterFile(size, func(i int) string {
			if i >= moved {
				i += size
			}
			return "address: " + fleet.Address(i).String()
		})
	}
	for _, change := range []struct {
		name, want string
		file       func(size int) []byte
	}{
		{"unchanged", "Nothing to do", func(size int) []byte { return file(size, size) }},
		{"add-worker", "add", func(size int) []byte { return file(size+1, size+1) }},
		{
			"upgrade", "upgrade",
			func(size int) []byte { return bytes.Replace(file(size, size), []byte("1.34.3"), []byte("1.34.4"), 1) },
		},
		{"move-a-fifth", "remove", func(size int) []byte { return file(size, size-size/5) }},
	} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", change.name, size), func(b *testing.B) {
				write := func(text []byte) string {
					name := filepath.Join(b.TempDir(), "cluster.yaml")
					expect.OK(b, os.WriteFile(name, text, 0o600))
					return name
				}
				from, to := write(file(size, size)), write(change.file(size))
				var spent, released cost
				for b.Loop() {
					spent.run(b, change.want, keelson, "plan", "--from", from, "--file", to)
					released.run(b, change.want, release, "plan", "--from", from, "--file", to)
				}
				spent.report(b)
				b.ReportMetric(released.cpu.Seconds()/float64(released.runs), "release-cpu-s/op")
				b.ReportMetric(spent.cpu.Seconds()/released.cpu.Seconds(), "of-release")
			})
		}
	}
}

// BenchmarkHistory runs the commands that read a full history, whose passes each list 5,000 hosts.
func BenchmarkHistory(b *testing.B) {
	keelson, c := buildKeelson(b), newCluster(b, 4)
	pass := c.pass(state.Unchanged)
	for i := len(pass.Hosts); i < 5000; i++ {
		pass.Hosts = append(pass.Hosts, pass.Hosts[len(pass.Hosts)-1])
		pass.Hosts[i].Name, pass.Hosts[i].Address = fmt.Sprint("worker-", i), fleet.Address(i).String()
	}
	store := expect.Must(c.options.OpenState(c.options.State))
	writer := expect.Must(store.Lock(statestore.LockOptions{}))
	for range 200 {
		expect.OK(b, writer.Record(pass))
	}
	expect.OK(b, writer.Close())
	b.Run("history", func(b *testing.B) {
		measure(b, "unchanged", keelson, "state", "history", "--state", c.options.State)
	})
	identity, dir := expect.Must(age.GenerateX25519Identity()), b.TempDir()
	key := filepath.Join(dir, "identity")
	expect.OK(b, os.WriteFile(key, []byte(identity.String()), 0o600))
	backup := func(file string) []string {
		return []string{
			keelson, "state", "backup", file, "--state", c.options.State,
			"--age-recipient", identity.Recipient().String(),
		}
	}
	b.Run("backup", func(b *testing.B) { measure(b, "Saved", backup(filepath.Join(b.TempDir(), "state.age"))...) })
	b.Run("recover", func(b *testing.B) {
		file := filepath.Join(dir, "state.age")
		new(cost).run(b, "Saved", backup(file)...)
		var spent cost
		for b.Loop() {
			// The fleet's hosts keep no epoch, so it gets no key to ask them with.
			spent.run(b, "Recovered", keelson, "state", "recover", file, "--state", b.TempDir(), "--age-identity", key)
		}
		spent.report(b)
	})
	b.Run("move", func(b *testing.B) {
		var spent cost
		for b.Loop() {
			to := b.TempDir()
			spent.run(b, "Moved", keelson, "state", "move", to, "--state", c.options.State)
			c.options.State = to
		}
		spent.report(b)
	})
}
