package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"keelson.dev/keelson/internal/expect"
)

func TestAVolumeOutlivesNodesOnlyIfOneThatStaysCanReachIt(t *testing.T) {
	bound := func(key, value string) corev1.PersistentVolume {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}},
		}}
		return corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
			NodeAffinity: &corev1.VolumeNodeAffinity{
				Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
			},
		}}
	}
	staying := map[string]map[string]string{"w-1": {"topology.topolvm.io/node": "w-1", "zone": "a"}}
	expect.Same(t, false, outlives(bound("topology.topolvm.io/node", "w-2"), staying))
	expect.Same(t, false, outlives(bound("zone", "b"), staying))
	expect.Same(t, true, outlives(bound("zone", "a"), staying))
	expect.Same(t, true, outlives(corev1.PersistentVolume{}, staying))
}
