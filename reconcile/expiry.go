package reconcile

import (
	"fmt"
	"time"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/state"
)

// authorityNotice is how long before a CA's end each pass names the date.
const authorityNotice = 365 * 24 * time.Hour

// expiryWarnings names the date on which certificates expire, once it is near. A loop renews in time
// by itself, and so speaks only of a renewal that is overdue. Single runs may be months apart.
func expiryWarnings(
	current *state.State, seen facts.Observation, keys *pki.Keys, now time.Time, loop bool,
) (warnings []string) {
	if current.Cluster.Phase != state.Running || keys == nil {
		return nil
	}
	host, first := firstToExpire(current, seen)
	ends, renews := first.NotAfter.Format(time.RFC3339), pki.RenewalTime(first)
	switch {
	case host == "":
	case !now.Before(renews):
		warnings = append(warnings, fmt.Sprintf("certificates on %s expire on %s, and their renewal is overdue; "+
			"in a pause or on hold it waits until %s", host, ends, pki.LastRenewalTime(first).Format(time.RFC3339)))
	case !loop && !now.Before(pki.HalfLife(first)):
		warnings = append(warnings, fmt.Sprintf("certificates on %s expire on %s; only a pass renews them, "+
			"so run one between %s and then", host, ends, renews.Format(time.RFC3339)))
	}
	for _, purpose := range pki.Authorities() {
		if ends, err := keys.Expiry(purpose); err == nil && ends.Sub(now) < authorityNotice {
			warnings = append(warnings, fmt.Sprintf("the CA %s expires on %s; `keelson certs rotate --ca` replaces it",
				purpose, ends.Format(time.RFC3339)))
		}
	}
	return warnings
}

func firstToExpire(current *state.State, seen facts.Observation) (host string, first facts.Certificate) {
	for name, record := range current.Hosts {
		have := seen.Hosts[facts.EndpointOf(record.Entry)]
		if !have.Is(current.Cluster.ID, name) {
			continue
		}
		for _, certificate := range have.Certificates {
			sooner := certificate.NotAfter.Compare(first.NotAfter)
			if host == "" || sooner < 0 || sooner == 0 && name < host {
				host, first = name, certificate
			}
		}
	}
	return host, first
}
