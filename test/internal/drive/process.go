package drive

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"sync"
	"syscall"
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
	c.Must(c.races())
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

// Says waits until the process has printed this text, and ends the test if it exits first.
func (p *Process) Says(text string) {
	c := p.cluster
	c.Helper()
	c.Eventually("keelson says "+text, func() error {
		ended := p.Ended()
		said := p.Output() + p.Log()
		if strings.Contains(said, text) {
			return nil
		}
		if ended {
			c.Fatalf("keelson ended with %d, and did not say %q\n%s", p.Wait(), text, said)
		}
		return errors.New("not in:\n" + said)
	})
}

// Ended reports whether Wait would return at once.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Kill sends SIGKILL, and reports whether that is what ended the process.
func (p *Process) Kill() bool {
	return p.command.Process.Kill() == nil && p.Wait() == -1
}

// Decode reads the JSON that a process has printed.
func Decode[Result any](p *Process) (result Result) {
	p.cluster.Helper()
	if err := json.Unmarshal([]byte(p.Output()), &result); err != nil {
		p.cluster.Fatalf("%v in:\n%s", err, p.Output())
	}
	return result
}
