package vet_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/internal/inherited/inheritedtest"
	"keelson.dev/keelson/internal/inherited/vet"
	"keelson.dev/keelson/spec"
)

func TestContainersOfRKEsThatWouldNotBeFoundAreRefused(t *testing.T) {
	for container, words := range map[string]string{
		"old-kubelet": "kubelet runs in the container old-kubelet",
		"":            "Docker does not describe",
	} {
		host := inherited.Host{
			Entry: spec.Host{Name: "w-1"}, Installer: inherited.RKE,
			Components: map[spec.ComponentName]inherited.Component{
				spec.ComponentKubelet: {Form: inherited.Container, Source: container},
			},
		}
		seen := &inherited.Inspection{Hosts: []inherited.Host{host}}
		says(t, vet.Check(seen, vet.File{}, time.Now()).Refusals(), words)
	}
}

// underRKE is a cluster that is fit but for the forms of its components, whose worker has RKE's kubelet. It gives
// the findings when the adoption begins, and those at that worker's turn.
func underRKE(t *testing.T, more string, edit func(*inherited.Inspection, *inherited.Host)) [2]vet.Findings {
	t.Helper()
	seen := inheritedtest.Open(t, "kubeadm").Inspect()
	text, secrets := imported(t, seen)
	worker := &seen.Hosts[len(seen.Hosts)-1]
	kubelet := worker.Components[spec.ComponentKubelet]
	kubelet.Form, kubelet.Source = inherited.Container, "kubelet"
	kubelet.Mounts = map[string]string{"/mnt/data": "/data", "/srv": "/srv"}
	worker.Installer, worker.Components[spec.ComponentKubelet] = inherited.RKE, kubelet
	worker.Docker.MissingHelpers = []string{"mount.nfs"}
	edit(seen, worker)
	file, keys := parsed(t, text+more, secrets), expect.Must(seen.Keys("id", time.Now()))
	alone := &inherited.Inspection{Hosts: []inherited.Host{*worker}, Volumes: seen.Volumes}
	return [2]vet.Findings{vet.Check(seen, file, time.Now()), vet.CheckRemaining(alone, file, keys, time.Now())}
}

func TestWhatPodsOweToRKEsKubeletIsNotLost(t *testing.T) {
	type edit = func(*inherited.Inspection, *inherited.Host)
	has := func(volume inherited.Volume) edit {
		return func(seen *inherited.Inspection, _ *inherited.Host) { seen.Volumes = []inherited.Volume{volume} }
	}
	enforces := func(docker bool) edit {
		return func(_ *inherited.Inspection, host *inherited.Host) {
			host.Files["/sys/fs/selinux/enforce"], host.Docker.SELinux = []byte("1"), docker
		}
	}
	nfs := inherited.MountHelperOf(&corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{}})
	share := has(inherited.Volume{Owner: "it", Helper: nfs})
	for words, edit := range map[string]edit{
		"it needs mount.nfs":      share,
		"has the host's /data/db": has(inherited.Volume{Path: "/mnt/data/db"}),
		"true in its Docker":      enforces(false),
		"such as /data/db/table": func(_ *inherited.Inspection, host *inherited.Host) {
			host.Docker.HiddenFiles = []string{"/data/db/table"}
		},
	} {
		findings := underRKE(t, "", edit)
		says(t, findings[0].Refusals(), words)
		says(t, findings[1].Refusals(), words)
		if advice := lines(findings[1]); strings.Contains(advice, "rke up") && !strings.Contains(advice, "adopt undo") {
			t.Errorf("this would destroy the adopted hosts: %s", advice)
		}
	}
	for _, fit := range [][2]vet.Findings{
		underRKE(t, "packages: {worker: [nfs-common]}\n", share), underRKE(t, "", enforces(true)),
		underRKE(t, "", has(inherited.Volume{Path: "/srv/db"})),
	} {
		expect.Same(t, "", lines(fit[0].Refusals())+lines(fit[1].Refusals()))
		says(t, fit[0].Warnings(), "below port 1024")
	}
}
