package kube

import (
	"context"
	"errors"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/internal/inherited"
)

// KubeletVolumes lists the volumes that depend on what the kubelet's own file system has, also those of workloads that
// have no pod now. Each is listed once, with its first owner. It does not retry.
func (o OldInstaller) KubeletVolumes(ctx context.Context) (volumes []inherited.Volume, err error) {
	listed := map[inherited.Volume]bool{{}: true}
	add := func(owner string, found ...inherited.Volume) {
		for _, volume := range found {
			if !listed[volume] {
				listed[volume] = true
				volume.Owner = owner
				volumes = append(volumes, volume)
			}
		}
	}
	addPod := func(kind string, meta metav1.ObjectMeta, pod corev1.PodSpec) {
		add("the "+kind+" "+meta.Namespace+"/"+meta.Name, podVolumes(pod)...)
	}
	typed := o.client.typed
	core, apps, batch, all := typed.CoreV1(), typed.AppsV1(), typed.BatchV1(), metav1.ListOptions{}
	err = errors.Join(
		each(ctx, "list the PersistentVolumes", core.PersistentVolumes().List, all, func(v *corev1.PersistentVolume) {
			add("the PersistentVolume "+v.Name, persistentVolume(v.Spec.PersistentVolumeSource))
		}),
		each(ctx, "list the Deployments", apps.Deployments("").List, all, func(d *appsv1.Deployment) {
			addPod("Deployment", d.ObjectMeta, d.Spec.Template.Spec)
		}),
		each(ctx, "list the StatefulSets", apps.StatefulSets("").List, all, func(s *appsv1.StatefulSet) {
			addPod("StatefulSet", s.ObjectMeta, s.Spec.Template.Spec)
		}),
		each(ctx, "list the DaemonSets", apps.DaemonSets("").List, all, func(d *appsv1.DaemonSet) {
			addPod("DaemonSet", d.ObjectMeta, d.Spec.Template.Spec)
		}),
		each(ctx, "list the CronJobs", batch.CronJobs("").List, all, func(job *batchv1.CronJob) {
			addPod("CronJob", job.ObjectMeta, job.Spec.JobTemplate.Spec.Template.Spec)
		}),
		each(ctx, "list the pods", core.Pods("").List, all, func(pod *corev1.Pod) {
			addPod("pod", pod.ObjectMeta, pod.Spec)
		}))
	return volumes, err
}

func persistentVolume(source corev1.PersistentVolumeSource) inherited.Volume {
	switch {
	case source.Local != nil:
		return inherited.Volume{Path: path.Clean(source.Local.Path)}
	case source.HostPath != nil:
		return inherited.Volume{Path: path.Clean(source.HostPath.Path)}
	}
	return inherited.Volume{Helper: inherited.MountHelperOf(&source)}
}

func podVolumes(pod corev1.PodSpec) (found []inherited.Volume) {
	var mounts []corev1.VolumeMount
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		mounts = append(mounts, container.VolumeMounts...)
	}
	for _, volume := range pod.Volumes {
		if volume.HostPath == nil {
			found = append(found, inherited.Volume{Helper: inherited.MountHelperOf(&volume.VolumeSource)})
			continue
		}
		// The runtime finds a whole hostPath, and the kubelet only a part of one. An expression may name any part.
		for _, mount := range mounts {
			if mount.Name == volume.Name && mount.SubPath+mount.SubPathExpr != "" {
				found = append(found, inherited.Volume{Path: path.Join(volume.HostPath.Path, mount.SubPath)})
			}
		}
	}
	return found
}
