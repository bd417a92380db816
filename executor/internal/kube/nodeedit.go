package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

const (
	ownPrefix         = "keelson.dev/"
	managedAnnotation = ownPrefix + "managed"
	cordonAnnotation  = ownPrefix + "cordoned"
)

// managedKeys is the content of managedAnnotation: those that Keelson has set.
type managedKeys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Taints are KEY:EFFECT.
	Taints []string `json:"taints,omitempty"`
}

// readManagedKeys takes a damaged annotation for an empty one, so that nothing is removed on a guess.
func readManagedKeys(node *corev1.Node) managedKeys {
	var kept managedKeys
	if json.Unmarshal([]byte(node.Annotations[managedAnnotation]), &kept) != nil {
		return managedKeys{}
	}
	return kept
}

func (l managedKeys) meta() facts.NodeMeta {
	keys := facts.NodeMeta{Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, key := range l.Labels {
		keys.Labels[key] = ""
	}
	for _, key := range l.Annotations {
		keys.Annotations[key] = ""
	}
	for _, taint := range l.Taints {
		key, effect, _ := strings.Cut(taint, ":")
		keys.Taints = append(keys.Taints, spec.Taint{Key: key, Effect: spec.TaintEffect(effect)})
	}
	return keys
}

// SetMeta makes the Node carry want. Of what else it carries, only the keys that an earlier call set are removed.
func (c *Client) SetMeta(ctx context.Context, name string, want facts.NodeMeta) error {
	next := managedKeys{
		Labels: slices.Sorted(maps.Keys(want.Labels)), Annotations: slices.Sorted(maps.Keys(want.Annotations)),
	}
	for _, taint := range want.Taints {
		next.Taints = append(next.Taints, taint.Key+":"+string(taint.Effect))
	}
	slices.Sort(next.Taints)
	record, err := json.Marshal(next)
	if err != nil {
		return err
	}
	return c.editNode(ctx, "set the labels, annotations and taints of Node "+name, name, func(node *corev1.Node) error {
		if i := slices.IndexFunc(next.Annotations, func(key string) bool {
			return strings.HasPrefix(key, ownPrefix)
		}); i >= 0 {
			return fmt.Errorf("the annotation %s is reserved for Keelson; use another prefix", next.Annotations[i])
		}
		before := readManagedKeys(node)
		node.Labels = overlay(node.Labels, before.Labels, want.Labels)
		node.Annotations = overlay(node.Annotations, before.Annotations, want.Annotations)
		node.Annotations[managedAnnotation] = string(record)
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			key := taint.Key + ":" + string(taint.Effect)
			return slices.Contains(before.Taints, key) && !slices.Contains(next.Taints, key)
		})
		for _, wanted := range want.Taints {
			taint := corev1.Taint{Key: wanted.Key, Value: wanted.Value, Effect: corev1.TaintEffect(wanted.Effect)}
			i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
			if i >= 0 {
				node.Spec.Taints[i].Value = taint.Value
			} else {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		}
		return nil
	})
}

func overlay(have map[string]string, ours []string, want map[string]string) map[string]string {
	result := make(map[string]string, len(have))
	maps.Copy(result, have)
	for _, key := range ours {
		delete(result, key)
	}
	maps.Copy(result, want)
	return result
}

// SetPodCIDR gives the Node its pod CIDR of each family, unless it has one: Kubernetes lets nobody change that.
func (c *Client) SetPodCIDR(ctx context.Context, name string, cidrs ...netip.Prefix) error {
	// Prefixes always encode.
	all, _ := json.Marshal(cidrs)
	patch := fmt.Appendf(nil, `{"spec": {"podCIDR": %q, "podCIDRs": %s}}`, cidrs[0], all)
	return retry(ctx, "set the pod CIDR of Node "+name, func(ctx context.Context) error {
		nodes := c.typed.CoreV1().Nodes()
		_, refusal := nodes.Patch(ctx, name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
		if !apierrors.IsInvalid(refusal) {
			return refusal
		}
		if node, err := nodes.Get(ctx, name, metav1.GetOptions{}); err != nil || node.Spec.PodCIDR != "" {
			return err
		}
		return refusal
	})
}

// Cordon keeps new pods off the Node. A cordon that someone else set stays theirs.
func (c *Client) Cordon(ctx context.Context, name string) error {
	return ignoreMissing(c.editNode(ctx, "cordon Node "+name, name, func(node *corev1.Node) error {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, cordonAnnotation, "true")
		}
		return nil
	}))
}

// Uncordon lifts Keelson's own cordon, and no other.
func (c *Client) Uncordon(ctx context.Context, name string) error {
	return ignoreMissing(c.editNode(ctx, "uncordon Node "+name, name, func(node *corev1.Node) error {
		if _, ours := node.Annotations[cordonAnnotation]; ours {
			node.Spec.Unschedulable = false
			delete(node.Annotations, cordonAnnotation)
		}
		return nil
	}))
}

// editNode writes what edit changes.
func (c *Client) editNode(ctx context.Context, what, name string, edit func(*corev1.Node) error) error {
	return retry(ctx, what, func(ctx context.Context) error {
		before, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		if err := edit(after); err != nil || equality.Semantic.DeepEqual(before, after) {
			return err
		}
		// Labels and annotations merge by key, so a kubelet that is busy reporting need not make their patch fail.
		guarded := before.Spec.Unschedulable != after.Spec.Unschedulable ||
			!equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints)
		patch, err := mergePatch(before, after, guarded)
		if err != nil {
			return err
		}
		_, err = c.typed.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
		return err
	})
}
