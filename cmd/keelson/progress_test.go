package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/state"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// watched is a progress whose clock stands three seconds after noon. With no columns, it writes to a pipe.
func watched(columns, rows int) (p *progress, stdout, stderr *bytes.Buffer) {
	stdout, stderr = &bytes.Buffer{}, &bytes.Buffer{}
	p = (&app{out: stdout, errOut: stderr}).watchProgress()
	p.now = func() time.Time { return noon.Add(3 * time.Second) }
	if columns > 0 {
		p.size = func() (int, int) { return columns, rows }
	}
	return p, stdout, stderr
}

func adding(host string, status state.StepStatus) state.StepResult {
	return state.StepResult{
		Action:  "add",
		Role:    "worker",
		Host:    host,
		Reason:  "the commit adds this host",
		Status:  status,
		Started: noon,
		Seconds: 3,
	}
}

// screen is what a terminal shows once it has obeyed the codes that go up and erase.
func screen(written string) string {
	erase := regexp.MustCompile(`\A\x1b\[(\d+)A\x1b\[J`)
	var lines []string
	for line := range strings.Lines(written) {
		for found := erase.FindStringSubmatch(line); found != nil; found = erase.FindStringSubmatch(line) {
			up, _ := strconv.Atoi(found[1])
			lines, line = lines[:len(lines)-up], line[len(found[0]):]
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "")
}

func same(t *testing.T, got string, want ...string) {
	t.Helper()
	if difference := cmp.Diff(strings.Join(append(want, ""), "\n"), got); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func TestATerminalShowsEachHostAtWorkBelowWhatIsDone(t *testing.T) {
	p, _, stderr := watched(80, 24)
	p.Step(adding("worker-2", state.StepRunning), "")
	p.Step(adding("w-1", state.StepRunning), "")
	p.Step(adding("w-1", state.StepRunning), "uploading kubelet")
	same(t, screen(stderr.String()),
		"  w-1         3s  add worker  uploading kubelet",
		"  worker-2    3s  add worker")

	p.Step(adding("worker-2", state.StepDone), "")
	same(t, screen(stderr.String()),
		"12:00:03 worker-2: add worker: done in 3.0s",
		"  w-1    3s  add worker  uploading kubelet")

	p.close()
	same(t, screen(stderr.String()), "12:00:03 worker-2: add worker: done in 3.0s")
}

func TestAHostsStepStaysWhenAnotherOfItsStepsEnds(t *testing.T) {
	p, _, stderr := watched(80, 24)
	plane := adding("all", state.StepRunning)
	plane.Role = "controlplane"
	p.Step(plane, "")
	p.Step(adding("all", state.StepRunning), "")
	p.Step(adding("all", state.StepDone), "")
	same(t, screen(stderr.String()), "12:00:03 all: add worker: done in 3.0s", "  all    3s  add controlplane")
}

func TestTheBoardFitsTheScreen(t *testing.T) {
	p, _, stderr := watched(34, 5)
	for i := range 9 {
		p.Step(adding(fmt.Sprint("w-", i), state.StepRunning), "é\t\x1b[2J and much more\nand a second line")
	}
	same(t, screen(stderr.String()),
		"  w-0    3s  add worker  é [2J an",
		"  w-1    3s  add worker  é [2J an",
		"  and 7 more")
}

func TestAPipeGetsOnePlainLineForEachEvent(t *testing.T) {
	p, stdout, stderr := watched(0, 0)
	failed := adding("w-1", state.StepFailed)
	failed.Error = "kubelet \x1b[31mdid not start\nits journal"
	p.Plan(&diff.Plan{
		ID: "0123456789ab", Commit: strings.Repeat("c", 40), Steps: []*step.Step{{Op: &op.Gate{}}, {Op: &op.Add{}}},
	})
	p.Step(state.StepResult{Action: "fetch", Status: state.StepDone, Seconds: 0.5}, "")
	p.Step(adding("w-1", state.StepRunning), "")
	p.Step(adding("w-1", state.StepRunning), "uploading kubelet")
	p.Step(failed, "")
	p.close()
	same(t, stdout.String())
	same(t, stderr.String(),
		"2030-01-02T12:00:03Z plan 0123456789ab at commit cccccccccccc: 1 step",
		"2030-01-02T12:00:03Z cluster: fetch: done in 0.5s",
		"2030-01-02T12:00:03Z w-1: add worker: the commit adds this host",
		"2030-01-02T12:00:03Z w-1: add worker: uploading kubelet",
		"2030-01-02T12:00:03Z w-1: add worker: failed in 3.0s: kubelet [31mdid not start")
}

func TestACreationEndsWithItsHostsAndTheWayIn(t *testing.T) {
	p, stdout, stderr := watched(0, 0)
	p.app.flags.options.State = "my state"
	pass := createdPass(noon)
	pass.Outcome = state.Partial
	pass.Hosts = []state.HostResult{
		{Name: "cp-1", Address: "cp-1.test", Version: "1.34.3", Result: state.HostJoined},
		{Name: "w-1", Address: "w-1.test", Result: state.HostFailed, Cause: "kubelet has stopped:\nunknown flag"},
	}
	p.Pass(pass)
	same(t, stderr.String())
	same(t, stdout.String(),
		"HOST  ADDRESS    ROLES  VERSION  RESULT  CAUSE",
		"cp-1  cp-1.test         1.34.3   joined",
		"w-1   w-1.test                   failed  kubelet has stopped:",
		"",
		"w-1:",
		"  kubelet has stopped:",
		"  unknown flag",
		"",
		"Partly done: 2 steps in 12s.",
		"",
		"The cluster has been created, but not all of it works. To look at it:",
		"  (umask 077; keelson kubeconfig --state 'my state' > ~/admin.conf)",
		"  kubectl --kubeconfig ~/admin.conf get nodes")
}

func TestAFailureReachesEachStreamOnce(t *testing.T) {
	pass := state.Pass{Outcome: state.Failed, Error: "the disk is full"}
	p, stdout, stderr := watched(0, 0)
	p.Pass(pass)
	same(t, stdout.String(), "the disk is full", "", "Failed.")
	same(t, stderr.String(), "2030-01-02T12:00:03Z the disk is full")

	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	(&app{out: log, errOut: log}).watchProgress().Pass(pass)
	both, err := os.ReadFile(log.Name())
	if err != nil {
		t.Fatal(err)
	}
	same(t, string(both), "the disk is full", "", "Failed.")
}

func TestTheWayInNamesTheKeyOfAnEncryptedState(t *testing.T) {
	a := &app{flags: flags{identities: []string{"my.key"}}}
	expect.Same(t, "keelson kubeconfig --age-identity my.key", a.kubeconfigHint())
	a.flags.options.State = "git+https://ops:hush@git.example.com/state.git#prod"
	expect.Same(t, "keelson kubeconfig --state git+URL#BRANCH --age-identity my.key", a.kubeconfigHint())
}
