package spec

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // for machines and images that have no zone files
)

// Maintenance limits when running hosts may be disturbed.
type Maintenance struct {
	// An IANA name. Windows follow its summer time.
	// Default: `UTC`
	//
	// It stays empty when the file is silent.
	TimeZone string `json:"timeZone,omitempty"`
	// One or more times at which hosts may be disturbed. With `rebootWhenRequired`, it may be left out.
	// Default: any time
	Windows []Window `json:"windows,omitempty"`
	// Reboots the hosts whose system asks for that, inside the windows.
	// Default: `false`
	RebootWhenRequired bool `json:"rebootWhenRequired,omitempty"`
}

// RebootsHosts reports whether hosts that ask for a reboot get one unrequested. m may be nil.
func (m *Maintenance) RebootsHosts() bool { return m != nil && m.RebootWhenRequired }

// HasWindows reports whether there are times at which no host may be disturbed. m may be nil.
func (m *Maintenance) HasWindows() bool { return m != nil && len(m.Windows) > 0 }

// Window opens at a time of day, on these days or on all.
type Window struct {
	// The days on which it opens.
	// Default: every day
	Days []Day `json:"days,omitempty"`
	// When it opens, in hours and minutes.
	Start TimeOfDay `json:"start"`
	// How long it stays open, up to `168h`. A window may run past midnight.
	Duration Duration `json:"duration"`
}

// Day is a day of the week, from mon to sun.
type Day string

func days() []Day { return []Day{"sun", "mon", "tue", "wed", "thu", "fri", "sat"} }

// TimeOfDay is a wall-clock time such as 02:30.
type TimeOfDay struct{ Hour, Minute int }

// MarshalText implements encoding.TextMarshaler.
func (t TimeOfDay) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%02d:%02d", t.Hour, t.Minute), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *TimeOfDay) UnmarshalText(text []byte) error {
	parsed, err := time.Parse("15:04", string(text))
	if err != nil {
		return fmt.Errorf("%q is not a time of day", text)
	}
	*t = TimeOfDay{parsed.Hour(), parsed.Minute()}
	return nil
}

const week = 7 * 24 * time.Hour

// Next gives the window that is open now and ends last, or else the next to open.
func (m *Maintenance) Next(now time.Time) (opens, closes time.Time) {
	zone, err := time.LoadLocation(m.TimeZone)
	if err != nil {
		// Parse has checked the name.
		zone = time.UTC
	}
	year, month, today := now.In(zone).Date()
	for _, window := range m.Windows {
		for day := today - 8; day <= today+8; day++ {
			// Noon is on its own day even where the clocks change at midnight.
			weekday := days()[time.Date(year, month, day, 12, 0, 0, 0, zone).Weekday()]
			start := time.Date(year, month, day, window.Start.Hour, window.Start.Minute, 0, 0, zone)
			end := start.Add(window.Duration.Duration)
			switch {
			case len(window.Days) > 0 && !slices.Contains(window.Days, weekday), !end.After(now):
			case opens.IsZero(), opens.After(now) && start.Before(opens), !start.After(now) && end.After(closes):
				opens, closes = start, end
			}
		}
	}
	return opens, closes
}

func (r *report) checkMaintenance(at keyPath, m Maintenance) {
	if _, err := time.LoadLocation(m.TimeZone); err != nil || m.TimeZone == "Local" {
		r.add(at.key("timeZone"), quote(m.TimeZone)+" is not a time zone",
			"write an IANA name such as Europe/Berlin, or UTC")
	}
	if len(m.Windows) == 0 && (m.Windows != nil || !m.RebootWhenRequired) {
		r.add(at.key("windows"), "no window would ever open",
			`add one such as {days: [sat], start: "02:00", duration: 4h}, or delete maintenance`)
	}
	for i, window := range m.Windows {
		if window.Duration.Duration > week {
			r.add(at.key("windows").index(i).key("duration"), "a window is longer than a week", "use 168h or less")
		}
	}
}
