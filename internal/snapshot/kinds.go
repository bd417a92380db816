package snapshot

import (
	"regexp"
	"time"
)

// The prefixes of the snapshots that nobody asks for. Each kind is pruned by itself.
const (
	BeforeChange = "before-change-"
	// BeforeRetry is for changes that have failed before, so that their retries do not push the first snapshot out.
	BeforeRetry  = "before-retry-"
	AfterRemoval = "after-removal-"
	Scheduled    = "scheduled-"
	// ScheduledSuspect is not below Scheduled, so that whatever takes the last name of that kind gets a good one.
	ScheduledSuspect = "suspect-"
)

var automaticName = regexp.MustCompile(`^(before-change-|before-retry-|after-removal-)\d{8}T\d{6}\.\d{3}Z$`)

// Kind is the prefix of a snapshot that nobody asked for. It is empty for one that
// was saved by hand, also if the name that a person chose starts the same way.
func Kind(name string) string {
	if parts := automaticName.FindStringSubmatch(name); parts != nil {
		return parts[1]
	}
	switch info, scheduled := ParseScheduled(name); {
	case !scheduled:
		return ""
	case info.Suspect != "":
		return ScheduledSuspect
	}
	return Scheduled
}

// AutomaticName names a snapshot of one of the kinds that a pass takes.
func AutomaticName(kind string, now time.Time) string {
	return kind + now.UTC().Format("20060102T150405.000Z")
}

var scheduledName = regexp.MustCompile(`^(?:scheduled|suspect-(no-quorum|corrupt))-(\d{8}T\d{6}Z)-[a-z0-9.-]+$`)

// ParseScheduled reads the name that an etcd host's timer gave a snapshot, and reports whether it is one.
func ParseScheduled(name string) (Info, bool) {
	parts := scheduledName.FindStringSubmatch(name)
	if parts == nil {
		return Info{}, false
	}
	taken, err := time.Parse("20060102T150405Z", parts[2])
	return Info{Name: name, Description: Description{Time: taken, Suspect: Suspicion(parts[1])}}, err == nil
}
