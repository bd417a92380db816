package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// cpuTime is the machine's, in ticks.
type cpuTime struct{ total, idle, stolen uint64 }

func readCPU() (cpuTime, error) {
	text, err := os.ReadFile("/proc/stat")
	if err != nil {
		return cpuTime{}, err
	}
	return parseCPU(string(text))
}

// parseCPU leaves out the columns for guests, whose time is counted in user and nice too.
func parseCPU(stat string) (cpuTime, error) {
	line, _, _ := strings.Cut(stat, "\n")
	var user, nice, system, idle, iowait, irq, softirq, steal uint64
	_, err := fmt.Sscanf(line, "cpu %d %d %d %d %d %d %d %d",
		&user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
	if err != nil {
		return cpuTime{}, fmt.Errorf("/proc/stat begins with %q, which is not the CPUs' times: %w", line, err)
	}
	return cpuTime{total: user + nice + system + idle + iowait + irq + softirq + steal, idle: idle, stolen: steal}, nil
}

// sharesSince returns the parts of the time between two readings that were idle and stolen.
func (c cpuTime) sharesSince(before cpuTime) (idle, stolen float64) {
	if c.total <= before.total {
		return 0, 0
	}
	total := float64(c.total - before.total)
	return (float64(c.idle) - float64(before.idle)) / total, (float64(c.stolen) - float64(before.stolen)) / total
}

// clock times a piece of work.
func clock(timed func()) (sample, error) {
	before, err := readCPU()
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	timed()
	taken := sample{took: time.Since(start)}
	after, err := readCPU()
	taken.idle, taken.steal = after.sharesSince(before)
	return taken, err
}

// settle keeps the last work's tail, and staging's unwritten pages, out of the next work's time.
// A machine that never calms down is measured as it is.
func settle(ctx context.Context) error {
	const calm, patience = 0.6, 15 * time.Second
	if output, err := exec.CommandContext(ctx, "sync").CombinedOutput(); err != nil {
		return fmt.Errorf("sync: %w: %s", err, output)
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && ctx.Err() == nil; {
		second, err := clock(func() { time.Sleep(time.Second) })
		if err != nil || second.idle >= calm {
			return err
		}
	}
	return ctx.Err()
}
