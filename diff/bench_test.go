package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"keelson.dev/keelson/diff"
)

// large is a cluster of three control-plane hosts, and workers up to the size.
func large(size int) file {
	f := newFile()
	f.keys["network"] = "{podCIDR: 10.128.0.0/9}"
	for i := range size {
		roles := "worker"
		if i < 3 {
			roles = stacked
		}
		f.hosts = append(f.hosts, entry{
			name:    fmt.Sprintf("h%05d", i),
			address: fmt.Sprintf("198.18.%d.%d", i/250, 1+i%250),
			roles:   strings.Fields(roles),
		})
	}
	return f
}

// BenchmarkOfflinePlan times what `plan --offline` does once the files are read.
func BenchmarkOfflinePlan(b *testing.B) {
	edits := []struct {
		name string
		edit func(*file)
	}{
		{"unchanged", func(*file) {}},
		{"add-worker", func(f *file) { f.put(entry{name: "new", address: "198.19.0.1", roles: []string{"worker"}}) }},
		{"remove-half", func(f *file) { f.hosts = f.hosts[:len(f.hosts)/2] }},
		{"upgrade", func(f *file) { f.keys["kubernetes"] = "{version: 1.34.3}" }},
		{"reimage", func(f *file) { f.keys["image"], f.keys["hooks"] = "new", "[{name: pxe, when: reimage, run: x}]" }},
		{"move-half", func(f *file) {
			for i := len(f.hosts) / 2; i < len(f.hosts); i++ {
				f.hosts[i].address = strings.Replace(f.hosts[i].address, "198.18.", "198.19.", 1)
			}
		}},
	}
	for _, edit := range edits {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", edit.name, size), func(b *testing.B) {
				f := large(size)
				accepted := mustLoad(b, f)
				edit.edit(&f)
				target, keys := mustLoad(b, f), testKeys()
				current := diff.StateOf(accepted, keys, epoch)
				for b.Loop() {
					seen := diff.Assume(current, accepted, target.Spec, keys, epoch)
					plan := diff.Compute(diff.Input{
						Target: target, State: current, Keys: keys, Seen: seen, Now: epoch, Began: epoch,
					})
					if (len(plan.Steps) == 0) != (edit.name == "unchanged") {
						b.Fatalf("the plan has %d steps", len(plan.Steps))
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/host")
			})
		}
	}
}
