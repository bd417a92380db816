package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
)

const (
	podPort = 8080
	// podPayload is more than a jumbo frame holds, and less than HAProxy's buffer.
	podPayload = 9500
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
	// AddressIPv6 is looked for only in a dual-stack cluster.
	AddressIPv6 netip.Addr

	// Its Close has the kubelet remove the pod.
	dialogue
}

// PodPatience is how long a pod's sandbox may take.
type PodPatience struct {
	// Limit has room for a pull of the pause image, and Tolerance counts from the kubelet's first error.
	Limit, Tolerance time.Duration
	// Early is for a pod that is not needed yet. It waits for the kubelet to start, and gives way to other work.
	Early bool
}

// StartPod waits for the pod's sandbox.
func (m *Machine) StartPod(ctx context.Context, want component.ProofPod, patience PodPatience) (*Pod, error) {
	s := &script{}
	s.set("port", strconv.Itoa(podPort))
	s.set("size", strconv.Itoa(podPayload))
	s.set("pods_dir", want.Dir)
	s.set("kubelet_dir", want.KubeletDir)
	s.set("name", want.Name)
	s.set("uid", want.UID)
	s.set("manifest", string(want.Manifest))
	s.set("host_manifest", string(want.HostManifest))
	s.set("kubelet_config", want.KubeletConfig)
	s.set("kubelet_unit", want.KubeletUnit)
	s.set("tolerance", seconds(patience.Tolerance))
	s.set("early", strconv.FormatBool(patience.Early))
	s.set("dual_stack", strconv.FormatBool(want.DualStack))
	s.set("ctr", component.ContainerdProgram(m.Facts(), "ctr"))
	s.include("pod_network", "pod")

	pod := &Pod{dialogue: m.converse(ctx, s, patience.Early)}
	timer := time.AfterFunc(patience.Limit, pod.abort)
	line, err := pod.listen()
	if !timer.Stop() {
		err = fmt.Errorf("the kubelet has not started it within %s", patience.Limit)
	}
	if err != nil {
		pod.Close()
		return nil, err
	}
	switch kind, rest, _ := strings.Cut(line, " "); kind {
	case "skip":
		pod.Skipped = rest
	case "stopped":
		pod.Close()
		return nil, fmt.Errorf("%w; its last error was: %s", ErrKubeletStopped, cmp.Or(rest, "none"))
	case "pod":
		pod.Networked = true
		ipv4, ipv6, _ := strings.Cut(rest, " ")
		pod.Address, _ = netip.ParseAddr(ipv4)
		pod.AddressIPv6, _ = netip.ParseAddr(ipv6)
	}
	return pod, nil
}

func seconds(d time.Duration) string { return strconv.Itoa(int(d.Seconds())) }

// The ways in which a pod's network fails.
var (
	ErrPodUnreachable = errors.New("unreachable")
	ErrPacketTooLarge = errors.New("too-large")
	ErrNoService      = errors.New("no-service")
	ErrNoName         = errors.New("no-name")
)

// Runs reports whether the pod has outlasted what has happened to its host since it started.
func (p *Pod) Runs() bool { return p.try(0, "runs", "") == nil }

// Reach exchanges more than any packet holds with another Pod. Like the other trials, it goes on for up to limit.
func (p *Pod) Reach(peer netip.Addr, limit time.Duration) error {
	return p.try(limit, "reach", peer.String())
}

// Connect opens a TCP port of a Service.
func (p *Pod) Connect(service netip.Addr, port int, limit time.Duration) error {
	return p.try(limit, "service", fmt.Sprintf("%s/%d", service, port))
}

// LookUp resolves a full domain name.
func (p *Pod) LookUp(name string, limit time.Duration) error { return p.try(limit, "name", name) }

func (p *Pod) try(limit time.Duration, trial, subject string) error {
	answer, err := p.ask(seconds(limit), trial, subject)
	if err != nil || answer == "ok" {
		return err
	}
	for _, known := range []error{ErrPodUnreachable, ErrPacketTooLarge, ErrNoService, ErrNoName} {
		if answer == known.Error() {
			return known
		}
	}
	return errors.New(answer)
}
