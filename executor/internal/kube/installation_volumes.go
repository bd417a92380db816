package kube

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/internal/inherited"
)

// KubeletVolumes lists the volumes that depend on what the kubelet's own file system has. It does not retry.
func (c *Client) KubeletVolumes(ctx context.Context) (volumes []inherited.Volume, err error) {
	add := func(volume inherited.Volume) {
		if volume.Helper != "" || volume.Path != "" {
			volumes = append(volumes, volume)
		}
	}
	core, all := c.typed.CoreV1(), metav1.ListOptions{}
	err = errors.Join(
		each(ctx, "list the PersistentVolumes", core.PersistentVolumes().List, all, func(v *corev1.PersistentVolume) {
			add(persistentVolume(v))
		}),
		each(ctx, "list the pods", core.Pods("").List, all, func(pod *corev1.Pod) {
			for _, volume := range pod.Spec.Volumes {
				add(inlineVolume(pod, volume))
			}
		}))
	return volumes, err
}

func persistentVolume(v *corev1.PersistentVolume) inherited.Volume {
	source := v.Spec.PersistentVolumeSource
	found := inherited.Volume{
		Owner:  "the PersistentVolume " + v.Name,
		Helper: helperOf(source.NFS != nil, source.ISCSI != nil, source.RBD != nil, source.CephFS != nil),
	}
	if source.Local != nil {
		found.Path = source.Local.Path
	} else if source.HostPath != nil {
		found.Path = source.HostPath.Path
	}
	return found
}

func inlineVolume(pod *corev1.Pod, v corev1.Volume) inherited.Volume {
	found := inherited.Volume{
		Owner:  "the pod " + pod.Namespace + "/" + pod.Name,
		Helper: helperOf(v.NFS != nil, v.ISCSI != nil, v.RBD != nil, v.CephFS != nil),
	}
	// The runtime finds a whole hostPath, and the kubelet only a part of one.
	isPart := func(mount corev1.VolumeMount) bool {
		return mount.Name == v.Name && mount.SubPath+mount.SubPathExpr != ""
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if v.HostPath != nil && slices.ContainsFunc(container.VolumeMounts, isPart) {
			found.Path = v.HostPath.Path
		}
	}
	return found
}

func helperOf(nfs, iscsi, rbd, cephFS bool) string {
	switch {
	case nfs:
		return "mount.nfs"
	case iscsi:
		return "iscsiadm"
	case rbd:
		return "rbd"
	case cephFS:
		return "mount.ceph"
	}
	return ""
}
