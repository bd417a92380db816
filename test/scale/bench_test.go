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

// BenchmarkPlanFrom runs `keelson plan --from`, which contacts no host.
func BenchmarkPlanFrom(b *testing.B) {
	keelson := buildKeelson(b)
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
					if err := os.WriteFile(name, text, 0o600); err != nil {
						b.Fatal(err)
					}
					return name
				}
				measure(b, change.want, keelson, "plan", "--from", write(file(size, size)),
					"--file", write(change.file(size)))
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
	b.Run("backup", func(b *testing.B) {
		measure(b, "Saved", keelson, "state", "backup", filepath.Join(b.TempDir(), "state.age"), "--state",
			c.options.State, "--age-recipient", expect.Must(age.GenerateX25519Identity()).Recipient().String())
	})
}
