package kube

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/state"
)

// WholeNodes lists the Nodes as the API has them, without their field managers and images. It does not retry.
func (c *Client) WholeNodes(ctx context.Context) (nodes []corev1.Node, err error) {
	err = each(ctx, "list the Nodes", c.typed.CoreV1().Nodes().List, metav1.ListOptions{}, func(node *corev1.Node) {
		node.ManagedFields, node.Status.Images = nil, nil
		nodes = append(nodes, *node)
	})
	return nodes, err
}

// Event is something that has happened to an object.
type Event struct {
	Time    time.Time `json:"time"`
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Object  string    `json:"object"`
	Count   int32     `json:"count,omitempty"`
	Message string    `json:"message"`
}

// Events lists those of all namespaces, oldest first. It does not retry.
func (c *Client) Events(ctx context.Context) (events []Event, err error) {
	err = each(ctx, "list the events", c.typed.CoreV1().Events("").List, metav1.ListOptions{}, func(e *corev1.Event) {
		about := e.InvolvedObject
		events = append(events, Event{
			Time: slices.MaxFunc([]time.Time{e.CreationTimestamp.Time, e.LastTimestamp.Time, e.EventTime.Time},
				time.Time.Compare).UTC(),
			Type: e.Type, Reason: e.Reason, Count: e.Count, Message: e.Message,
			Object: state.ObjectID{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}.String(),
		})
	})
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return events, err
}

// SecretValues hands over each value of each Secret, other than Helm's compressed records. It does not retry.
func (c *Client) SecretValues(ctx context.Context, take func(value string)) error {
	options := metav1.ListOptions{Limit: secretsPerPage, FieldSelector: "type!=helm.sh/release.v1"}
	return each(ctx, "list the Secrets", c.typed.CoreV1().Secrets("").List, options, func(secret *corev1.Secret) {
		for key, value := range secret.Data {
			if secret.Type != corev1.SecretTypeServiceAccountToken || key != corev1.ServiceAccountNamespaceKey {
				take(string(value))
			}
		}
	})
}
