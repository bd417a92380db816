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

	"keelson.dev/keelson/internal/expect"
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
	output, err := exec.CommandContext(b.Context(), "go", "build", "-buildvcs=false", "-o", program,
		"keelson.dev/keelson/cmd/keelson").CombinedOutput()
	if err != nil {
		b.Fatalf("build keelson: %v\n%s", err, output)
	}
	return program
}

// cost is the CPU time of some runs together, and the highest of their peaks of resident memory.
type cost struct {
	runs int
	cpu  time.Duration
	peak int64
}

// run adds a command that must succeed, and say want.
func (c *cost) run(b *testing.B, want string, args ...string) {
	var said strings.Builder
	command := exec.CommandContext(b.Context(), expect.Must(os.Executable()),
		append([]string{meterArgument}, args...)...)
	command.Stderr = &said
	figures, err := command.Output()
	if text := said.String(); err != nil || !strings.Contains(text, want) {
		b.Fatalf("%q: %v; want %q in:\n%s", args, err, want, text[max(0, len(text)-2000):])
	}
	var one cost
	expect.Must(fmt.Sscan(string(figures), &one.cpu, &one.peak))
	*c = cost{c.runs + 1, c.cpu + one.cpu, max(c.peak, one.peak)}
}

func (c *cost) report(b *testing.B) {
	b.ReportMetric(c.cpu.Seconds()/float64(c.runs), "cpu-s/op")
	b.ReportMetric(float64(c.peak)/(1<<20), "peak-MiB")
}

func measure(b *testing.B, want string, args ...string) {
	var spent cost
	for b.Loop() {
		spent.run(b, want, args...)
	}
	spent.report(b)
}
