package scale

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

const meterArgument = "meter"

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == meterArgument {
		os.Exit(meter(os.Args[2:]))
	}
	m.Run()
}

// meter runs a program, and prints its CPU time and peak memory. It is a process of its own
// because Linux starts a child's peak at that of its parent, and the test's holds the whole fleet.
func meter(args []string) int {
	command := exec.CommandContext(context.Background(), args[0], args[1:]...)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	ended := command.ProcessState
	peak := ended.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	fmt.Println(int64(ended.UserTime()+ended.SystemTime()), peak)
	return 0
}

func buildKeelson(b *testing.B) string {
	program := filepath.Join(b.TempDir(), "keelson")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-buildvcs=false", "-o", program, "keelson.dev/keelson/cmd/keelson").CombinedOutput(); err != nil {
		b.Fatalf("build keelson: %v\n%s", err, output)
	}
	return program
}

// measure reports the mean CPU time and the highest peak of a command that must succeed, and say want.
func measure(b *testing.B, want string, args ...string) {
	var spent time.Duration
	var highest int64
	for b.Loop() {
		var said strings.Builder
		command := exec.CommandContext(b.Context(), must(os.Executable()), append([]string{meterArgument}, args...)...)
		command.Stderr = &said
		figures, err := command.Output()
		if text := said.String(); err != nil || !strings.Contains(text, want) {
			b.Fatalf("%q: %v; want %q in:\n%s", args, err, want, text[max(0, len(text)-2000):])
		}
		var cpu time.Duration
		var peak int64
		must(fmt.Sscan(string(figures), &cpu, &peak))
		spent, highest = spent+cpu, max(highest, peak)
	}
	b.ReportMetric(spent.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(highest)/(1<<20), "peak-MiB")
}
