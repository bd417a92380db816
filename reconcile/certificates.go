package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/pki"
)

// Certificate is a CA, or a leaf on a host.
type Certificate struct {
	// Host is empty for a CA.
	Host    string    `json:"host,omitempty"`
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
	// Renews is when Keelson renews a leaf by itself.
	Renews time.Time `json:"renews,omitzero"`
}

// Certificates lists the CAs, and the leaves as they stand on the hosts. With an error, it still returns what it could
// list.
func (r *Reconciler) Certificates(ctx context.Context) ([]Certificate, error) {
	current, keys, err := r.running()
	if err != nil {
		return nil, err
	}
	var all []Certificate
	for _, purpose := range pki.Authorities() {
		expires, err := keys.Expiry(purpose)
		if err != nil {
			return nil, err
		}
		all = append(all, Certificate{Name: string(purpose), Expires: expires})
	}
	_, seen, err := r.look(ctx, current)
	if err != nil {
		return all, err
	}
	for _, name := range slices.Sorted(maps.Keys(current.Hosts)) {
		have := seen.Hosts[facts.EndpointOf(current.Hosts[name].Entry)]
		if have.Problem != "" {
			err = errors.Join(err, fmt.Errorf("%s: %s", name, have.Problem))
		}
		for _, file := range slices.Sorted(maps.Keys(have.Certificates)) {
			leaf := have.Certificates[file]
			short := strings.TrimSuffix(strings.TrimPrefix(file, component.PKIDir+"/"), path.Ext(file))
			all = append(all, Certificate{
				Host: name, Name: short, Expires: leaf.NotAfter, Renews: pki.RenewalTime(leaf),
			})
		}
	}
	return all, err
}
