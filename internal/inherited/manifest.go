package inherited

import (
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec"
)

// matchManifests gives each static pod among the components its manifest, and lists the other manifests.
func (h *Host) matchManifests() {
	for _, file := range h.within(h.StaticPodDir) {
		var pod corev1.Pod
		if yaml.Unmarshal(h.Files[file], &pod) != nil || len(pod.Spec.Containers) == 0 {
			continue
		}
		name, container, found := h.componentIn(pod)
		component := h.Components[name]
		switch {
		case !found:
			h.OtherStaticPods = append(h.OtherStaticPods, file)
		case component.Source != "":
			// The kubelet reads a backup beside the manifest too, and may run either.
			h.Repeated = append(h.Repeated, name)
		default:
			component.Source, component.Image = file, container.Image
			component.Mounts = mountsOf(pod, container)
			component.Sidecars = len(pod.Spec.Containers) - 1
			for _, alias := range pod.Spec.HostAliases {
				component.HostAliases = append(component.HostAliases, alias.Hostnames...)
			}
			maps.DeleteFunc(component.Env, func(variable string, _ Content) bool {
				return !slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == variable })
			})
			h.Components[name] = component
		}
	}
}

func (h *Host) componentIn(pod corev1.Pod) (spec.ComponentName, corev1.Container, bool) {
	for _, container := range pod.Spec.Containers {
		for _, word := range append(slices.Clip(container.Command[:min(len(container.Command), 1)]), container.Name) {
			if name := spec.ComponentName(path.Base(word)); h.Components[name].Form == StaticPod {
				return name, container, true
			}
		}
	}
	return "", corev1.Container{}, false
}

func mountsOf(pod corev1.Pod, container corev1.Container) map[string]string {
	mounts := map[string]string{}
	for _, mount := range container.VolumeMounts {
		for _, volume := range pod.Spec.Volumes {
			if volume.Name == mount.Name && volume.HostPath != nil {
				mounts[path.Clean(mount.MountPath)] = path.Join(volume.HostPath.Path, mount.SubPath)
			}
		}
	}
	return mounts
}
