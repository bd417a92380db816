package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/expect"
)

func TestTheKubeletMountsSubPathsAndNetworkVolumesItself(t *testing.T) {
	var pod corev1.PodSpec
	expect.OK(t, yaml.UnmarshalStrict([]byte(`
volumes:
- {name: whole, hostPath: {path: /srv}}
- {name: tmp, hostPath: {path: /tmp/}}
- {name: logs, hostPath: {path: /var/log}}
- {name: a, nfs: {path: /}}
- {name: b, iscsi: {}}
- {name: c, rbd: {}}
- {name: d, cephfs: {}}
- {name: e, emptyDir: {}}
initContainers: [{volumeMounts: [{name: tmp, subPath: seed}]}]
containers: [{volumeMounts: [{name: whole}, {name: tmp, subPath: db}, {name: logs, subPathExpr: $(POD)}]}]
`), &pod))
	var got []string
	for _, volume := range podVolumes(pod) {
		got = append(got, volume.Path+volume.Helper.Command)
	}
	expect.Same(t, []string{"/tmp/seed", "/tmp/db", "/var/log", "mount.nfs", "iscsiadm", "rbd", "mount.ceph", ""}, got)

	share := corev1.PersistentVolumeSource{ISCSI: &corev1.ISCSIPersistentVolumeSource{}}
	expect.Same(t, "iscsiadm", persistentVolume(share).Helper.Command)
	local := corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/mnt/disk/"}}
	expect.Same(t, "/mnt/disk", persistentVolume(local).Path)
}
