package machine

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/ssh"
)

const (
	podPort = 8080
	// podPayload is more than a jumbo frame holds, and less than HAProxy's buffer.
	podPayload = 9500
	// podCloseLimit is how long a script has to take its pod away, before its session is cut.
	podCloseLimit = 10 * time.Second
)

// ErrKubeletStopped also stands for one that passes its health check, and then exits.
var ErrKubeletStopped = errors.New("the kubelet has stopped")

// Pod is a static pod that runs until it is closed, or its connection is lost.
type Pod struct {
	// Skipped says why the kubelet was not asked for one.
	Skipped string
	// Networked is false for a pod on the host's network. Address is then unset.
	Networked bool
	Address   netip.Addr

	machine *Machine
	pid     string
	// Close has the kubelet remove the pod.
	Close func()
}

// StartPod waits up to limit for the pod's sandbox, and up to tolerance once the kubelet has reported a failure.
func (m *Machine) StartPod(ctx context.Context, want component.ProofPod, limit, tolerance time.Duration) (*Pod, error) {
	s := podScript()
	s.set("pods_dir", want.Dir)
	s.set("name", want.Name)
	s.set("uid", want.UID)
	s.set("manifest", string(want.Manifest))
	s.set("host_manifest", string(want.HostManifest))
	s.set("max_pods", strconv.Itoa(want.MaxPods))
	s.set("pods_per_core", strconv.Itoa(want.PodsPerCore))
	s.set("tolerance", seconds(tolerance))
	s.set("ctr", component.ContainerdProgram(m.Facts(), "ctr"))
	s.include("pod")

	ctx, cancel := context.WithCancel(ctx)
	input, hold := io.Pipe()
	output, printed := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := m.link.Run(ctx, ssh.Command{Script: s.text.String(), Stdin: input, Stdout: printed})
		printed.CloseWithError(m.explain(err))
	}()
	pod := &Pod{machine: m, Close: func() {
		hold.Close()
		output.Close()
		defer time.AfterFunc(podCloseLimit, cancel).Stop()
		<-ended
		cancel()
	}}
	timer := time.AfterFunc(limit, cancel)
	line, err := bufio.NewReader(output).ReadString('\n')
	if !timer.Stop() {
		err = fmt.Errorf("the kubelet has not started it within %s", limit)
	}
	if err != nil {
		pod.Close()
		return nil, err
	}
	switch kind, rest, _ := strings.Cut(strings.TrimSpace(line), " "); kind {
	case "skip":
		pod.Skipped = rest
	case "stopped":
		pod.Close()
		return nil, fmt.Errorf("%w; its last error was: %s", ErrKubeletStopped, cmp.Or(rest, "none"))
	case "pod":
		pid, address, _ := strings.Cut(rest, " ")
		pod.Networked, pod.pid = true, pid
		pod.Address, _ = netip.ParseAddr(address)
	}
	return pod, nil
}

func podScript() *script {
	s := &script{}
	s.set("port", strconv.Itoa(podPort))
	s.set("size", strconv.Itoa(podPayload))
	return s
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

// The ways in which a pod's network fails.
var (
	ErrPodUnreachable = errors.New("unreachable")
	ErrPacketTooLarge = errors.New("too-large")
	ErrNoService      = errors.New("no-service")
	ErrNoName         = errors.New("no-name")
)

// Trial is what a pod is to reach. What is unset is not tried.
type Trial struct {
	// Peer is another Pod's address.
	Peer netip.Addr
	// Service is the address of one with the port 443, and Name a Service's full name.
	Service netip.Addr
	Name    string
	// Limit is how long each may take to work, but for the name, which has NameLimit.
	Limit, NameLimit time.Duration
}

// Try stops at the first failure.
func (p *Pod) Try(ctx context.Context, trial Trial) error {
	s := podScript()
	s.set("pid", p.pid)
	s.include("pod_network")
	if trial.Peer.IsValid() {
		s.call("within", seconds(trial.Limit), "reach", trial.Peer.String())
	}
	if trial.Service.IsValid() {
		s.call("within", seconds(trial.Limit), "service", trial.Service.String())
	}
	if trial.Name != "" {
		s.call("within", seconds(trial.NameLimit), "name", trial.Name)
	}
	err := p.machine.do(ctx, s)
	for _, known := range []error{ErrPodUnreachable, ErrPacketTooLarge, ErrNoService, ErrNoName} {
		if err != nil && err.Error() == known.Error() {
			return known
		}
	}
	return err
}
