package ceph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	healthOK    = "HEALTH_OK"
	healthWarn  = "HEALTH_WARN"
	monitorDown = "MON_DOWN"
)

// Health is Ceph's verdict on itself, with the checks that fail.
type Health struct {
	Status string
	Checks map[string]Check
}

// Check is one that fails.
type Check struct {
	Message string
	// Muted is set for one that an operator has told Ceph not to count.
	Muted bool
}

func (h Health) String() string {
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(h.Checks)) {
		reasons = append(reasons, name+": "+h.Checks[name].Message)
	}
	if len(reasons) == 0 {
		return cmp.Or(h.Status, "of unknown health")
	}
	return h.Status + " (" + strings.Join(reasons, "; ") + ")"
}

// Fit says why work must wait: for anything but HEALTH_OK, or warnings that are all allowed.
func (h Health) Fit(allowed func(check string) bool) error {
	names := slices.Collect(maps.Keys(h.Checks))
	if h.Status == healthOK || h.Status == healthWarn && len(names) > 0 &&
		!slices.ContainsFunc(names, func(name string) bool { return !allowed(name) }) {
		return nil
	}
	return fmt.Errorf("the storage is %s", h)
}

// Fit is Health.Fit, and also holds work while any data is unavailable.
func (v View) Fit(allowed func(check string) bool) error {
	if err := v.Health.Fit(allowed); err != nil || !v.Unavailable || allowed("PG_AVAILABILITY") {
		return err
	}
	return fmt.Errorf("the storage is %s, but some placement groups are not active", v.Health)
}

// Allows tells which warnings hold up nothing: those that are tolerated or
// muted, and those that the absence of these daemons, and of no other, explains.
func (v View) Allows(tolerated []string, absent Daemons) func(check string) bool {
	otherOSD := slices.ContainsFunc(v.OSDs, func(osd OSD) bool {
		return osd.In && !osd.Up && !slices.Contains(absent.OSDs, osd.ID)
	})
	otherMonitor := slices.ContainsFunc(v.OutOfQuorum, func(name string) bool {
		return !slices.Contains(absent.Monitors, name)
	})
	return func(check string) bool {
		switch {
		case slices.Contains(tolerated, check), v.Health.Checks[check].Muted:
			return true
		case check == monitorDown:
			return len(absent.Monitors) > 0 && !otherMonitor
		}
		return len(absent.OSDs) > 0 && !otherOSD && followsMissingOSDs(check)
	}
}

// followsMissingOSDs leaves out PG_AVAILABILITY and OBJECT_UNFOUND, which mean that the missing OSDs hold the last
// copy.
func followsMissingOSDs(check string) bool {
	switch check {
	// Rook sets noout on a failure domain that is down, which raises OSD_FLAGS.
	case "PG_DEGRADED", "OBJECT_MISPLACED", "TOO_FEW_OSDS", "OSD_FLAGS", "OSD_SLOW_PING_TIME_BACK",
		"OSD_SLOW_PING_TIME_FRONT":
		return true
	}
	// Each level of the CRUSH map has its own: OSD_DOWN, OSD_HOST_DOWN, OSD_RACK_DOWN and so on.
	return strings.HasPrefix(check, "OSD_") && strings.HasSuffix(check, "_DOWN")
}
