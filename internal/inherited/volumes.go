package inherited

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/spec"
)

// Volume is one that the kubelet mounts by itself.
type Volume struct {
	// Owner is a PersistentVolume, a workload or a pod, with its name.
	Owner string
	// Helper is the command that mounts it. Without one, it is at Path.
	Helper component.Tool
	Path   string
}

// mountHelpers goes by the key that gives a volume its kind in the API.
var mountHelpers = map[string]component.Tool{
	"nfs":    {Command: "mount.nfs", Package: spec.Package{Debian: "nfs-common", RHEL: "nfs-utils"}},
	"iscsi":  {Command: "iscsiadm", Package: spec.Package{Debian: "open-iscsi", RHEL: "iscsi-initiator-utils"}},
	"rbd":    {Command: "rbd", Package: spec.Package{Debian: "ceph-common", RHEL: "ceph-common"}},
	"cephfs": {Command: "mount.ceph", Package: spec.Package{Debian: "ceph-common", RHEL: "ceph-common"}},
}

// MountHelpers lists the commands with which a kubelet mounts volumes.
func MountHelpers() (helpers []component.Tool) {
	for _, kind := range slices.Sorted(maps.Keys(mountHelpers)) {
		helpers = append(helpers, mountHelpers[kind])
	}
	return helpers
}

// MountHelperOf is zero for a volume that needs none.
func MountHelperOf[Source *corev1.VolumeSource | *corev1.PersistentVolumeSource](source Source) component.Tool {
	// The API's own types always convert, and a source has one key.
	keys, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(source)
	for kind := range keys {
		return mountHelpers[kind]
	}
	return component.Tool{}
}
