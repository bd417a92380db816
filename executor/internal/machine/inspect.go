package machine

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// Inspect reads what another installer runs on the machine, and changes nothing there.
func (m *Machine) Inspect(ctx context.Context, entry spec.Host) (inherited.Host, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reading := inherited.NewReading(entry)
	err := m.report(ctx, reading, func(s *script) {
		var commands []string
		for _, helper := range inherited.MountHelpers() {
			commands = append(commands, helper.Command)
		}
		s.set("mount_helpers", strings.Join(commands, " "))
		s.call("report_host")
	})
	for wanted := reading.Wanted(); err == nil && len(wanted) > 0; wanted = reading.Wanted() {
		err = m.report(ctx, reading, func(s *script) {
			for _, file := range wanted {
				s.call("report_files", strconv.Itoa(file.PID), file.Path)
			}
		})
	}
	return reading.Host(), err
}

// HiddenFiles names the first files that pods have written into the container of a kubelet, and not to the host.
func (m *Machine) HiddenFiles(ctx context.Context, kubeletPID int, volumes []inherited.Volume) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	args := []string{"/proc/" + strconv.Itoa(kubeletPID)}
	for _, volume := range volumes {
		if volume.Path != "" {
			args = append(args, volume.Path)
		}
	}
	reading := inherited.NewReading(spec.Host{})
	err := m.report(ctx, reading, func(s *script) { s.call("report_hidden", args...) })
	return reading.Host().Docker.HiddenFiles, err
}

func (m *Machine) report(ctx context.Context, reading *inherited.Reading, ask func(*script)) error {
	s := &script{}
	s.include("kubeadm", "inspect")
	ask(s)
	s.call("echo", "end")
	output, err := m.run(ctx, s, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it did not report within " + probeTimeout.String() + "; " + hungRemedy)
	}
	if err != nil {
		return err
	}
	return reading.Add(output)
}
