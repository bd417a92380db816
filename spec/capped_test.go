//go:build linux && !race

// The race detector's shadow memory would not fit under the cap.

package spec_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"keelson.dev/keelson/spec"
)

// The kernel ends a reader that passes either cap. Processor time, unlike the clock's, does not depend on the machine's
// load.
const (
	memoryCap     = 768 << 20
	cpuSecondsCap = 20
	cappedReader  = "KEELSON_TEST_CAPPED_READER"
)

func TestLimitsHoldUnderACapOnMemoryAndTime(t *testing.T) {
	if reader := os.Getenv(cappedReader); reader != "" {
		readUnderCap(t, reader)
		return
	}
	for reader, hosts := range map[string]string{"cluster": "hosts", "rke": "nodes", "eggo": "masters"} {
		for name, c := range map[string]struct{ text, want string }{
			"size":          {strings.Repeat("#", 8<<20+1), "limit of 8 MiB"},
			"nesting":       {strings.Repeat("[", 100_000), "limit of 64 levels"},
			"block nesting": {strings.Repeat("- ", 100_000), "limit of 64 levels"},
			"alias cycle":   {hosts + ": &a [*a]", "limit of 64 levels"},
			"values":        {hosts + ": [" + strings.Repeat("1,", 4_000_000) + "]", "limit of 1000000 values"},
			"aliases":       {doubling("[a]", "[*, *]", 40), "limit of 1000000 values"},
			"merges":        {doubling("{a: b}", "{<<: [*, *]}", 25), "limit of 1000000 values"},
			"aliased text":  {doubling(strings.Repeat("a", 1<<20), "[*, *]", 6), "limit of 32 MiB"},
			"hosts":         {hosts + ":\n" + strings.Repeat("- {name: a}\n", 20_001), "limit of 20000"},
		} {
			t.Run(reader+"/"+name, func(t *testing.T) { refusedUnderCap(t, reader, c.text, c.want) })
		}
	}
	refusedUnderCap(t, "eggo", eggoBase+"username: "+strings.Repeat("a", 1<<20), "limit of 8 KiB")
	refusedUnderCap(t, "eggo", eggoBase+"install: {etcd: [&a {type: shell, schedule: prejoin, name: '"+
		strings.Repeat("a,", 4000)+"'}"+strings.Repeat(", *a", 4000)+"]}", "limit of 10000")
	// This is the most that can be built before the count is known. All three readers share that part.
	refusedUnderCap(t, "cluster", "["+strings.Repeat("a: b,", 999_000)+"]", "limit of 1000000 values")
}

func refusedUnderCap(t *testing.T, reader, text, want string) {
	t.Helper()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLimitsHoldUnderACapOnMemoryAndTime$")
	// Each thread's stack counts towards the cap.
	child.Env, child.Stdin = append(os.Environ(), cappedReader+"="+reader, "GOMAXPROCS=2"), strings.NewReader(text)
	output, err := child.CombinedOutput()
	if err != nil || !strings.Contains(string(output), want) || len(output) > 400 {
		t.Errorf("want one short refusal with %q, got %v:\n%.1000s", want, err, output)
	}
}

func readUnderCap(t *testing.T, reader string) {
	for resource, limit := range map[int]uint64{syscall.RLIMIT_DATA: memoryCap, syscall.RLIMIT_CPU: cpuSecondsCap} {
		if err := syscall.Setrlimit(resource, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			t.Fatal(err)
		}
	}
	data, err := io.ReadAll(os.Stdin)
	if err != nil {
		t.Fatal(err)
	}
	switch reader {
	case "rke":
		_, err = spec.ImportRKE("old.yml", data, newVersion)
	case "eggo":
		_, err = spec.ImportEggo("old.yml", data, newVersion)
	default:
		_, err = spec.Parse("cluster.yaml", data)
	}
	fmt.Println(err)
}
