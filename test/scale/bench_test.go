package scale

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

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
