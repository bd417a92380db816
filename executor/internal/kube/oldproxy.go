package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/facts"
)

const (
	// oldProxy names kubeadm's DaemonSet, and its ConfigMap and ServiceAccount.
	oldProxy = "kube-proxy"
	// handoverAnnotation holds a proxyHandover, while the DaemonSet is not as its owner wrote it.
	handoverAnnotation = ownPrefix + "handover"
)

// OldProxy takes another installer's kube-proxy off Nodes, and puts it back.
type OldProxy struct{ client *Client }

// OldProxy gives the calls for another installer's kube-proxy.
func (c *Client) OldProxy() OldProxy { return OldProxy{c} }

// proxyHandover is what Keelson has changed in the DaemonSet. Nodes are kept out by name, and not by a label: a name
// holds before its Node registers, and the whole change is one write to one object.
type proxyHandover struct {
	KeptOff []string `json:"keptOff,omitempty"`
	// Strategy and Affinity are the owner's.
	Strategy appsv1.DaemonSetUpdateStrategy `json:"updateStrategy"`
	Affinity *corev1.Affinity               `json:"affinity,omitempty"`
}

// handoverOf takes what someone has edited since for the owner's wish, and then reports that it is not intact.
func handoverOf(set *appsv1.DaemonSet) (handover proxyHandover, intact bool, err error) {
	strategy, affinity := set.Spec.UpdateStrategy, set.Spec.Template.Spec.Affinity
	text, begun := set.Annotations[handoverAnnotation]
	if !begun {
		return proxyHandover{Strategy: strategy, Affinity: affinity}, true, nil
	}
	if err := json.Unmarshal([]byte(text), &handover); err != nil {
		return handover, false, fmt.Errorf("its annotation %s is damaged: %w", handoverAnnotation, err)
	}
	intact = len(handover.KeptOff) > 0
	if strategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		handover.Strategy, intact = strategy, false
	}
	if !equality.Semantic.DeepEqual(affinity, excluding(handover.Affinity, handover.KeptOff)) {
		handover.Affinity, intact = admitting(affinity, handover.KeptOff), false
	}
	return handover, intact, nil
}

func requiredTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil ||
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// withTerms gives a copy with these required terms, and without what is empty then.
func withTerms(affinity *corev1.Affinity, terms []corev1.NodeSelectorTerm) *corev1.Affinity {
	var whole corev1.Affinity
	var ofNodes corev1.NodeAffinity
	if affinity != nil {
		whole = *affinity
	}
	if whole.NodeAffinity != nil {
		ofNodes.PreferredDuringSchedulingIgnoredDuringExecution =
			whole.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if len(terms) > 0 {
		ofNodes.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	whole.NodeAffinity = nil
	if ofNodes.Size() > 0 {
		whole.NodeAffinity = &ofNodes
	}
	if whole.Size() == 0 {
		return nil
	}
	return &whole
}

// excluding adds to each term, since a Node needs to match only one. An empty term matches none, and stays so.
func excluding(affinity *corev1.Affinity, nodes []string) *corev1.Affinity {
	if len(nodes) == 0 {
		return affinity
	}
	var others []corev1.NodeSelectorRequirement
	for _, node := range nodes {
		// The API takes one value for a field.
		others = append(others, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node},
		})
	}
	terms := slices.Clone(requiredTerms(affinity))
	for i, term := range terms {
		if term.Size() > 0 {
			terms[i].MatchFields = slices.Concat(term.MatchFields, others)
		}
	}
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{MatchFields: others}}
	}
	return withTerms(affinity, terms)
}

// admitting takes out what excluding has added.
func admitting(affinity *corev1.Affinity, nodes []string) *corev1.Affinity {
	terms := requiredTerms(affinity.DeepCopy())
	for i, term := range terms {
		terms[i].MatchFields = slices.DeleteFunc(term.MatchFields, func(field corev1.NodeSelectorRequirement) bool {
			return field.Operator == corev1.NodeSelectorOpNotIn && slices.Contains(nodes, field.Values[0])
		})
		if len(term.MatchFields) > 0 && terms[i].Size() == 0 {
			// It admitted every other Node.
			return withTerms(affinity, nil)
		}
	}
	return withTerms(affinity, terms)
}

// daemonSet returns nil where the cluster has none.
func (p OldProxy) daemonSet(ctx context.Context) (*appsv1.DaemonSet, error) {
	set, err := p.client.typed.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, oldProxy, metav1.GetOptions{})
	if err != nil {
		return nil, ignoreMissing(err)
	}
	return set, nil
}

// Observe reads how the old installer's DaemonSet stands. It does not retry.
func (p OldProxy) Observe(ctx context.Context) (found facts.OldKubeProxy, err error) {
	err = once(ctx, "read the DaemonSet "+oldProxy, func(ctx context.Context) error {
		set, err := p.daemonSet(ctx)
		if set == nil {
			return err
		}
		handover, intact, err := handoverOf(set)
		found = facts.OldKubeProxy{Exists: true, KeptOff: handover.KeptOff, Unsettled: !intact}
		return err
	})
	return found, err
}

// Place keeps the old installer's DaemonSet off more Nodes, and lets it back onto those that back picks. The
// pods of other Nodes stay. Once it is kept off none, it is as its owner wrote it.
func (p OldProxy) Place(ctx context.Context, off []string, back func(node string) bool) error {
	return retry(ctx, "change the DaemonSet "+oldProxy, func(ctx context.Context) error {
		set, err := p.daemonSet(ctx)
		if set == nil {
			return err
		}
		handover, _, err := handoverOf(set)
		if err != nil {
			return err
		}
		handover.KeptOff = append(slices.DeleteFunc(handover.KeptOff, back), off...)
		slices.Sort(handover.KeptOff)
		handover.KeptOff = slices.Compact(handover.KeptOff)
		if len(handover.KeptOff) == 0 && !metav1.HasAnnotation(set.ObjectMeta, handoverAnnotation) {
			return nil
		}
		record, err := json.Marshal(handover)
		if err != nil {
			return err
		}
		set, err = p.edit(ctx, set, func(set *appsv1.DaemonSet) {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, handoverAnnotation, string(record))
			set.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}
			set.Spec.Template.Spec.Affinity = excluding(handover.Affinity, handover.KeptOff)
		})
		if err != nil || len(handover.KeptOff) > 0 {
			return err
		}
		if err := p.forgetRevisions(ctx, set); err != nil {
			return err
		}
		_, err = p.edit(ctx, set, func(set *appsv1.DaemonSet) {
			delete(set.Annotations, handoverAnnotation)
			set.Spec.UpdateStrategy = handover.Strategy
		})
		return err
	})
}

// edit fails with a conflict if the DaemonSet has changed since it was read.
func (p OldProxy) edit(
	ctx context.Context, before *appsv1.DaemonSet, edit func(*appsv1.DaemonSet),
) (*appsv1.DaemonSet, error) {
	after := before.DeepCopy()
	edit(after)
	if equality.Semantic.DeepEqual(before, after) {
		return before, nil
	}
	patch, err := mergePatch(before, after, true)
	if err != nil {
		return nil, err
	}
	return p.client.typed.AppsV1().DaemonSets(before.Namespace).Patch(ctx, before.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: fieldManager})
}
