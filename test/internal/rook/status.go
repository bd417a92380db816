//go:build lab

package rook

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

var cephClusters = schema.GroupVersionResource{Group: "ceph.rook.io", Version: "v1", Resource: "cephclusters"}

// health is a CephCluster's status.ceph.
type health struct {
	Health      string            `json:"health"`
	Details     map[string]detail `json:"details,omitempty"`
	LastChecked string            `json:"lastChecked"`
	FSID        string            `json:"fsid,omitempty"`
}

type detail struct {
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

func (r *Rook) measure(ctx context.Context) health {
	status, err := r.Ceph.Status(ctx)
	if err != nil {
		return health{Health: "HEALTH_ERR", Details: map[string]detail{"error": {"Urgent", err.Error()}}}
	}
	measured := health{Health: status.Health.Status, Details: map[string]detail{}, FSID: r.Ceph.FSID}
	for name, check := range status.Health.Checks {
		measured.Details[name] = detail{check.Severity, check.Summary.Message}
	}
	return measured
}

// report writes the CephCluster's status, unless that is frozen.
func (r *Rook) report(ctx context.Context) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	if r.frozen {
		return nil
	}
	return r.writeStatus(ctx, 0)
}

// writeStatus needs r.reporting held.
func (r *Rook) writeStatus(ctx context.Context, age time.Duration) error {
	now := r.measure(ctx)
	if r.override != nil {
		now = *r.override
	}
	now.LastChecked = time.Now().Add(-age).UTC().Format(time.RFC3339)
	ceph, err := json.Marshal(now)
	if err != nil {
		return err
	}
	patch := `[{"op": "add", "path": "/status", "value": {"phase": "Ready", "state": "Created", "ceph": ` +
		string(ceph) + `}}]`
	_, err = r.dynamic.Resource(cephClusters).Namespace(r.options.Namespace).Patch(ctx, r.options.Name,
		types.JSONPatchType, []byte(patch), metav1.PatchOptions{}, "status")
	if err == nil && now.Health != r.reported {
		r.reported = now.Health
		r.record(Event{Kind: Health, Subject: now.Health})
	}
	return err
}

// Freeze writes the status once more, as if it was checked age ago, and then leaves it until Resume.
func (r *Rook) Freeze(ctx context.Context, age time.Duration) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.frozen = true
	return r.writeStatus(ctx, age)
}

// Override reports this health, always fresh, until Resume. Details are
// messages by a check's name. The ceph program still tells the truth.
func (r *Rook) Override(ctx context.Context, status string, details map[string]string) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.frozen, r.override = false, &health{Health: status, Details: map[string]detail{}, FSID: r.Ceph.FSID}
	for name, message := range details {
		r.override.Details[name] = detail{status, message}
	}
	return r.writeStatus(ctx, 0)
}

// Resume undoes Freeze and Override.
func (r *Rook) Resume(ctx context.Context) error {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.frozen, r.override = false, nil
	return r.writeStatus(ctx, 0)
}
