package machine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/spec"
)

const (
	probeTimeout = time.Minute
	// behindHungProbe is the status with which turn.sh ends.
	behindHungProbe = 75
	hungRemedy      = "look for a mount or a disk that does not answer"
)

// Question is what a probe needs to know of the cluster.
type Question struct {
	DataDirs spec.DataDirs
	Packages []spec.Package
	// Thorough asks for the fitness of machines that have a marker too.
	Thorough bool
	// Reboots asks whether a reboot is required even where that takes time to learn.
	Reboots bool
}

// Probe learns the machine's facts in one round trip, and changes nothing there.
// A failure is a fact too.
func (m *Machine) Probe(ctx context.Context, question Question) facts.Host {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	asked := time.Now()
	earlier := m.Facts()
	s := probeScript(question, earlier)
	output, err := m.run(ctx, s, nil)
	if errors.Is(err, ssh.ErrLinkLost) {
		// A connection kept from an earlier pass may have died with a reboot.
		output, err = m.run(ctx, s, nil)
	}
	var found facts.Host
	if err == nil {
		found, err = facts.Parse(output)
	}
	exit, exited := errors.AsType[*ssh.ExitError](err)
	switch {
	case found.Busy && earlier.Busy && earlier.Access != facts.Reachable:
		// It has been waited for once.
		found = stillBusy()
	case exited && exit.Status == behindHungProbe:
		found = facts.Host{
			Access: facts.Unreachable, Problem: "an earlier probe hangs there, and cannot be killed; " + hungRemedy,
		}
	case err == nil:
		// The address that SSH came to is the best guess at the one to use.
		if i := slices.Index(found.Addresses, m.link.RemoteAddr().Unmap()); i > 0 {
			found.Addresses[0], found.Addresses[i] = found.Addresses[i], found.Addresses[0]
		}
		if fitness := found.Fitness; fitness != nil && !fitness.Clock.IsZero() {
			// The clock was read in whole seconds, at some moment between the question and the answer.
			fitness.Skew = max(time.Until(fitness.Clock), 0) + min(fitness.Clock.Add(time.Second).Sub(asked), 0)
		}
	case errors.Is(err, context.DeadlineExceeded):
		found = facts.Host{
			Access:  facts.Unreachable,
			Problem: "it did not report its facts within " + probeTimeout.String() + "; " + hungRemedy,
		}
	case errors.Is(err, ssh.ErrUnreachable) || errors.Is(err, ssh.ErrLinkLost) || ctx.Err() != nil:
		found = facts.Host{Access: facts.Unreachable, Problem: err.Error()}
	default:
		found = facts.Host{
			Access:       facts.Denied,
			Problem:      err.Error(),
			LoginRefused: errors.Is(err, ssh.ErrLogin),
			NoRoot:       errors.Is(err, ssh.ErrSudo),
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.facts = found
	return found
}

func probeScript(question Question, earlier facts.Host) *script {
	units, packages := []string{component.SnapshotService}, []string{}
	for _, name := range component.All() {
		if unit := name.Unit(); unit != "" {
			units = append(units, unit)
		}
	}
	for _, wanted := range question.Packages {
		for _, written := range []string{wanted.Debian, wanted.RHEL} {
			// Of a pin that is not met, it matters whether another version is installed.
			name, _ := spec.SplitPin(written)
			packages = append(packages, written, name)
		}
	}
	slices.Sort(packages)
	packages = slices.Compact(packages)
	var tools, dirs []string
	for _, dir := range component.FixedDirs() {
		dirs = append(dirs, dir.Path)
	}
	for _, tool := range component.AllTools() {
		tools = append(tools, tool.Command)
	}
	s := &script{}
	s.set("tools", strings.Join(tools, " "))
	s.set("modules", strings.Join(component.KernelModules(), " "))
	s.set("cni_dir", component.CNIDir)
	s.set("rule_comment", component.RuleComment)
	s.set("etcd_dir", question.DataDirs.Etcd)
	s.set("kubelet_dir", question.DataDirs.Kubelet)
	s.set("units", strings.Join(units, " "))
	s.set("plugins", strings.Join(component.CNIPlugins(), " "))
	s.set("route_protocol", strconv.Itoa(component.RouteProtocol))
	s.set("packages", strings.TrimSpace(strings.Join(packages, " ")))
	s.set("fixed_dirs", strings.Join(dirs, " "))
	s.set("containerd_dir", question.DataDirs.Images())
	s.set("bridge", component.Bridge)
	s.set("thorough", strconv.FormatBool(question.Thorough))
	s.set("ask_dnf", strconv.FormatBool(question.Reboots))
	// A version that could not be read is asked for again.
	if earlier.System.Containerd.IsZero() {
		earlier.ContainerdFile = ""
	}
	s.set("known_file", earlier.ContainerdFile)
	s.set("known_containerd", earlier.System.Containerd.String())
	s.set("known_store", earlier.ImageStore)
	s.set("known_images", strings.Join(slices.Sorted(maps.Keys(earlier.Images)), " "))
	s.set("vip_settings", component.VirtualIPSettings)
	s.set("vip_comment", component.VirtualIPComment)
	s.includeFloating()
	s.include("turn", "fitness", "live", "rpm", "probe")
	return s
}

// ReadFile returns a file of the machine, or nothing if it has none.
func (m *Machine) ReadFile(ctx context.Context, path string) ([]byte, error) {
	s := &script{}
	s.set("path", path)
	s.call(`[ ! -e "$path" ] || cat -- "$path"`)
	output, err := m.run(ctx, s, nil)
	return []byte(output), err
}
