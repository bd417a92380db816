package machine

import (
	"context"
	"errors"
	"strconv"

	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// Inspect reads what another installer runs on the machine, and changes nothing there. A failure is the host's Problem.
func (m *Machine) Inspect(ctx context.Context, entry spec.Host) inherited.Host {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reading := inherited.NewReading(entry)
	err := m.report(ctx, reading, func(s *script) { s.call("report_host") })
	for wanted := reading.Wanted(); err == nil && len(wanted) > 0; wanted = reading.Wanted() {
		err = m.report(ctx, reading, func(s *script) {
			for _, file := range wanted {
				s.call("report_files", strconv.Itoa(file.PID), file.Path)
			}
		})
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it did not report within " + probeTimeout.String() + "; " + hungRemedy)
	}
	if err != nil {
		return inherited.Host{Entry: entry, Problem: err.Error()}
	}
	return reading.Host()
}

func (m *Machine) report(ctx context.Context, reading *inherited.Reading, ask func(*script)) error {
	s := &script{}
	s.include("kubeadm", "inspect")
	ask(s)
	s.call("echo", "end")
	output, err := m.run(ctx, s, nil)
	if err != nil {
		return err
	}
	return reading.Add(output)
}
