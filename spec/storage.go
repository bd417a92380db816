package spec

import (
	"cmp"
	"regexp"
	"slices"
	"time"
)

// Storage says how to care for the data that pods keep on the hosts.
type Storage struct {
	// Care for Rook's Ceph, wherever there is a CephCluster.
	Ceph Ceph `json:"ceph,omitzero"`
}

// Ceph adjusts the care for Rook's Ceph. Parse fills in no defaults here, so
// that a file without these keys keeps its digest: use the methods.
type Ceph struct {
	// With `false`, a host that runs Ceph is drained like any other.
	// Default: `true`
	Enabled *bool `json:"enabled,omitempty"`
	// How long one step waits for Ceph to be healthy, or to move data.
	// Default: `30m`
	Timeout Duration `json:"timeout,omitzero"`
	// Health checks, such as `RECENT_CRASH`, whose warnings hold up no work. Errors always do.
	Tolerate []string `json:"tolerate,omitempty"`
	// Whether the purge of OSDs that do not come back waits for approval.
	// Default: `approve`
	Purge PurgePolicy `json:"purge,omitempty"`
}

// PurgePolicy says whether OSDs that do not come back are purged without asking.
type PurgePolicy string

// The policies. An empty one is PurgeApprove.
const (
	PurgeApprove PurgePolicy = "approve"
	PurgeAuto    PurgePolicy = "auto"
)

func (PurgePolicy) choices() []string { return names(PurgeApprove, PurgeAuto) }

// On reports whether Keelson looks for Ceph.
func (c Ceph) On() bool { return c.Enabled == nil || *c.Enabled }

// Deadline is how long one step may wait for Ceph.
func (c Ceph) Deadline() time.Duration { return cmp.Or(c.Timeout.Duration, 30*time.Minute) }

func (c *Ceph) canonicalize() {
	slices.Sort(c.Tolerate)
	c.Tolerate = slices.Compact(c.Tolerate)
	if c.On() {
		c.Enabled = nil
	}
	if c.Purge == PurgeApprove {
		c.Purge = ""
	}
}

var healthCheck = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)

func (r *report) checkCeph(at keyPath, c Ceph) {
	for i, name := range c.Tolerate {
		if !healthCheck.MatchString(name) || name == "HEALTH_WARN" || name == "HEALTH_ERR" || name == "HEALTH_OK" {
			r.add(at.key("tolerate").index(i), quote(name)+" is not the name of a health check",
				"write a name that `ceph health detail` shows, such as RECENT_CRASH")
		}
	}
}
