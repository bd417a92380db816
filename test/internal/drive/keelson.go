package drive

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"keelson.dev/keelson/state"
)

// Process is a run of the keelson program.
type Process struct {
	cluster        *Cluster
	command        *exec.Cmd
	stdout, stderr stream
	ended          chan struct{}
}

// stream can be read while it is written.
type stream struct {
	mu    sync.Mutex
	text  bytes.Buffer
	watch func(soFar string)
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text.Write(data)
	if s.watch != nil {
		s.watch(s.text.String())
	}
	return len(data), nil
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Start runs keelson in the background, pointed at the cluster by its variables.
func (c *Cluster) Start(args ...string) *Process {
	c.Helper()
	return c.StartToKill(nil, args...)
}

// Moment is asked about each line of a log, and may order a kill after a delay.
type Moment func(line string) (after time.Duration, kill bool)

// StartToKill is Start, with SIGKILL at the first moment that when picks.
func (c *Cluster) StartToKill(when Moment, args ...string) *Process {
	c.Helper()
	program, err := Program()
	c.Must(err)
	p := &Process{cluster: c, command: exec.CommandContext(c.Context(), program, args...), ended: make(chan struct{})}
	p.command.Env = slices.Concat(os.Environ(), []string{
		"HOME=" + c.dir, "SSH_AUTH_SOCK=", "XDG_CACHE_HOME=" + cacheDir(), "KEELSON_REPO=" + c.Repo, "KEELSON_STATE=" + c.State,
		"KEELSON_SSH_KEY=" + c.Lab.SSHKey(), "KEELSON_KNOWN_HOSTS=" + c.Lab.KnownHosts(), "KEELSON_ARTIFACTS=" + c.Lab.Artifacts(),
	}, c.Env)
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	p.stderr.mu.Lock()
	defer p.stderr.mu.Unlock()
	if when != nil {
		read, doomed := 0, false
		p.stderr.watch = func(log string) {
			for line := range strings.Lines(log[read:]) {
				if doomed || !strings.HasSuffix(line, "\n") {
					return
				}
				read += len(line)
				var after time.Duration
				if after, doomed = when(strings.TrimSpace(line)); doomed {
					// It may have ended by itself.
					time.AfterFunc(after, func() { _ = p.command.Process.Kill() })
				}
			}
		}
	}
	c.Must(p.command.Start())
	go func() {
		// The status is read from the process's state.
		_ = p.command.Wait()
		close(p.ended)
	}()
	return p
}

// Log is what the process has written to standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Output is what it has written to standard output so far.
func (p *Process) Output() string { return p.stdout.String() }

// Wait returns the exit code, which is -1 after a kill.
func (p *Process) Wait() int {
	<-p.ended
	return p.command.ProcessState.ExitCode()
}

// Exits waits for the process, and ends the test unless it gives this code and prints these texts.
func (p *Process) Exits(code int, texts ...string) *Process {
	c := p.cluster
	c.Helper()
	got := p.Wait()
	c.Logf("keelson %s: exit %d\n%s", strings.Join(p.command.Args[1:], " "), got, p.Log())
	if got != code {
		c.Fatalf("keelson ended with %d, want %d\n%s", got, code, p.Output())
	}
	for _, text := range texts {
		if !strings.Contains(p.Output()+p.Log(), text) {
			c.Fatalf("keelson did not say %q\n%s", text, p.Output())
		}
	}
	return p
}

// Terminate sends SIGTERM.
func (p *Process) Terminate() *Process {
	p.cluster.Helper()
	p.cluster.Must(p.command.Process.Signal(syscall.SIGTERM))
	return p
}

// Decode reads the JSON that a process has printed.
func Decode[Result any](p *Process) (result Result) {
	p.cluster.Helper()
	if err := json.Unmarshal([]byte(p.Output()), &result); err != nil {
		p.cluster.Fatalf("%v in:\n%s", err, p.Output())
	}
	return result
}

// Once runs one pass, which must end with this code.
func (c *Cluster) Once(code int, args ...string) state.Pass {
	c.Helper()
	return Decode[state.Pass](c.Start(append([]string{"reconcile", "--once", "-o", "json"}, args...)...).Exits(code))
}

// Apply commits the file, and runs a pass that must succeed.
func (c *Cluster) Apply(message string, args ...string) state.Pass {
	c.Helper()
	c.Commit(message)
	return c.Once(0, args...)
}

// ApplyApproved is Apply for a commit that a guard must refuse until it is approved.
func (c *Cluster) ApplyApproved(message, guard string) state.Pass {
	c.Helper()
	c.Commit(message)
	refused := c.Once(3)
	if !slices.ContainsFunc(refused.Refusals, func(r state.Refusal) bool { return r.Guard == guard && r.Approvable }) || len(refused.Steps) > 0 {
		c.Fatalf("want no step and an approvable refusal by %s, got %+v", guard, refused)
	}
	return c.Once(0, "--approve", refused.Plan)
}

// Settled ends the test unless there is nothing to do.
func (c *Cluster) Settled() {
	c.Helper()
	c.Start("plan", "--exit-code").Exits(0, "Nothing to do")
}

// Eventually waits for check to pass, and ends the test with its last error if it does not.
func (c *Cluster) Eventually(what string, check func() error) {
	c.Helper()
	// Generous, because the machine may be shared.
	deadline := time.Now().Add(3 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.Fatalf("%s: %v", what, err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// cacheDir keeps the checksums of artifacts from one test to the next.
func cacheDir() string {
	program, _ := Program()
	return program + "-cache"
}
