package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
)

// LocalVolumes names the bound PersistentVolumes whose data would go with these Nodes, as in "pv-1 (claim db/data-0)":
// local and hostPath ones, and any other that no Node which stays can reach. Nodes are given with their labels.
// It does not retry.
func (c *Client) LocalVolumes(
	ctx context.Context, nodes, staying map[string]map[string]string,
) (map[string][]string, error) {
	byNode := map[string][]string{}
	err := once(ctx, "list the PersistentVolumes", func(ctx context.Context) error {
		listed, err := c.typed.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		local := slices.DeleteFunc(listed.Items, func(volume corev1.PersistentVolume) bool {
			return volume.Status.Phase != corev1.VolumeBound || volume.Spec.ClaimRef == nil || outlives(volume, staying)
		})
		for name, labels := range nodes {
			byNode[name], err = c.volumesOn(ctx,
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, local)
			if err != nil {
				return err
			}
		}
		return nil
	})
	return byNode, err
}

// outlives reports whether a volume's data is not on any one Node's disks, as far as its affinity tells.
func outlives(volume corev1.PersistentVolume, staying map[string]map[string]string) bool {
	affinity := volume.Spec.NodeAffinity
	switch {
	case volume.Spec.Local != nil || volume.Spec.HostPath != nil:
		return false
	case affinity == nil || affinity.Required == nil:
		return true
	}
	for name, labels := range staying {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
		if matches, _ := scheduling.MatchNodeSelectorTerms(node, affinity.Required); matches {
			return true
		}
	}
	return false
}

// volumesOn goes by a volume's affinity. A hostPath volume may have none, and is then where its pod is.
func (c *Client) volumesOn(
	ctx context.Context, node *corev1.Node, volumes []corev1.PersistentVolume,
) (names []string, err error) {
	var mounted map[string]bool
	for _, volume := range volumes {
		claim := volume.Spec.ClaimRef.Namespace + "/" + volume.Spec.ClaimRef.Name
		var here bool
		if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			here, err = scheduling.MatchNodeSelectorTerms(node, affinity.Required)
		} else {
			if mounted == nil {
				mounted, err = c.claimsOn(ctx, node.Name)
			}
			here = mounted[claim]
		}
		if err != nil {
			return nil, err
		}
		if here {
			names = append(names, volume.Name+" (claim "+claim+")")
		}
	}
	return names, nil
}

func (c *Client) claimsOn(ctx context.Context, node string) (map[string]bool, error) {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	claims := map[string]bool{}
	for _, pod := range pods {
		for _, volume := range pod.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim; claim != nil {
				claims[pod.Namespace+"/"+claim.ClaimName] = true
			}
		}
	}
	return claims, nil
}
