// Package preflight judges whether machines are fit to be hosts, for `keelson check` and
// for a pass alike. It does no I/O and reads no clock.
//
// A failure keeps a host out of the cluster, so only what cannot work may be one.
// Whatever is unwise, or in doubt, is a warning.
package preflight

import (
	"errors"
	"fmt"
	"slices"

	"keelson.dev/keelson/spec"
)

// Check names what was looked at.
type Check string

// The checks.
const (
	Login        Check = "login"
	Sudo         Check = "sudo"
	Traces       Check = "traces"
	System       Check = "system"
	Address      Check = "address"
	MachineID    Check = "machine-id"
	Cgroups      Check = "cgroups"
	Disk         Check = "disk"
	Memory       Check = "memory"
	Clock        Check = "clock"
	Ports        Check = "ports"
	Routes       Check = "routes"
	Reachability Check = "reachability"
	Units        Check = "units"
	Containerd   Check = "containerd"
	CNI          Check = "cni"
	DNS          Check = "dns"
	Firewall     Check = "firewall"
	VirtualIP    Check = "virtual-ip"
	Services     Check = "services"
	Pods         Check = "pods"
)

// Result is how a check, or a host, came out.
type Result string

// The results.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failed  Result = "failed"
)

// Finding is something that is wrong with a host.
type Finding struct {
	Check   Check  `json:"check"`
	Result  Result `json:"result"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}

func (f Finding) Error() string { return f.Problem + "; " + f.Remedy }

// Findings are those of one host.
type Findings []Finding

func (f *Findings) add(check Check, result Result, remedy, format string, args ...any) {
	*f = append(*f, Finding{check, result, fmt.Sprintf(format, args...), remedy})
}

// Err joins the failures, one a line.
func (f Findings) Err() error {
	var failures []error
	for _, finding := range f {
		if finding.Result == Failed {
			failures = append(failures, finding)
		}
	}
	return errors.Join(failures...)
}

// unless makes warnings of the failures if something may fix them before they count.
func (f Findings) unless(mayFix bool, what string) Findings {
	for i := range f {
		if mayFix && f[i].Result == Failed {
			f[i].Result = Warning
			f[i].Remedy += ", unless " + what + " sees to it"
		}
	}
	return f
}

func failedIf(cannotWork bool) Result {
	if cannotWork {
		return Failed
	}
	return Warning
}

// Hooked reports whether a hook runs before a host with these roles is set up.
// Such a hook may open a firewall, mount a disk or stop a service.
func Hooked(cluster *spec.Cluster, roles []spec.Role) bool {
	return slices.ContainsFunc(cluster.Hooks, func(hook spec.Hook) bool {
		return hook.Matches(spec.PreCreate, roles) || hook.Matches(spec.PreJoin, roles)
	})
}

// Verdict is all that was found on one host.
type Verdict struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Result is the worst of the findings'.
	Result Result `json:"result"`
	// Machine describes in a few words a machine that could be entered.
	Machine  string   `json:"machine,omitempty"`
	Findings Findings `json:"findings"`
}

// Add takes a further finding into account.
func (v *Verdict) Add(findings ...Finding) {
	v.Findings = append(v.Findings, findings...)
	if len(v.Findings) > 0 {
		v.Result = failedIf(v.Findings.Err() != nil)
	}
}

// Report is the outcome of `keelson check`.
type Report struct {
	// Commit is empty for a file that was not committed.
	Commit string    `json:"commit"`
	Hosts  []Verdict `json:"hosts"`
}

// Count says how many hosts have a result.
func (r *Report) Count(result Result) (hosts int) {
	for _, verdict := range r.Hosts {
		if verdict.Result == result {
			hosts++
		}
	}
	return hosts
}
