package vet_test

import (
	"testing"
	"time"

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

// underRKE is a cluster that is fit but for the forms of its components, whose worker has RKE's kubelet.
func underRKE(t *testing.T, more string, edit func(*inherited.API, *inherited.Host)) vet.Findings {
	t.Helper()
	seen := inheritedtest.Open(t, "kubeadm").Inspect()
	text, secrets := imported(t, seen)
	worker := &seen.Hosts[len(seen.Hosts)-1]
	kubelet := worker.Components[spec.ComponentKubelet]
	kubelet.Form, kubelet.Source = inherited.Container, "kubelet"
	kubelet.Mounts = map[string]string{"/mnt/data": "/data", "/srv": "/srv"}
	worker.Installer, worker.Components[spec.ComponentKubelet] = inherited.RKE, kubelet
	worker.Docker.MissingHelpers = []string{"mount.nfs"}
	edit(seen.API, worker)
	return vet.Check(seen, parsed(t, text+more, secrets), time.Now())
}

func TestWhatPodsOweToRKEsKubeletIsNotLost(t *testing.T) {
	has := func(volume inherited.Volume) func(*inherited.API, *inherited.Host) {
		return func(api *inherited.API, _ *inherited.Host) { api.Volumes = []inherited.Volume{volume} }
	}
	enforces := func(docker bool) func(*inherited.API, *inherited.Host) {
		return func(_ *inherited.API, host *inherited.Host) {
			host.Files["/sys/fs/selinux/enforce"], host.Docker.SELinux = []byte("1"), docker
		}
	}
	share := has(inherited.Volume{Owner: "it", Helper: "mount.nfs"})
	for words, edit := range map[string]func(*inherited.API, *inherited.Host){
		"it needs mount.nfs":      share,
		"has the host's /data/db": has(inherited.Volume{Path: "/mnt/data/db"}),
		"true in its Docker":      enforces(false),
		"such as /data/db/table": func(_ *inherited.API, host *inherited.Host) {
			host.Docker.HiddenFiles = []string{"/data/db/table"}
		},
	} {
		says(t, underRKE(t, "", edit).Refusals(), words)
	}
	for _, fit := range []vet.Findings{
		underRKE(t, "packages: {worker: [nfs-common]}\n", share), underRKE(t, "", enforces(true)),
		underRKE(t, "", has(inherited.Volume{Path: "/srv/db/"})),
	} {
		expect.Same(t, "", lines(fit.Refusals()))
		says(t, fit.Warnings(), "below port 1024")
	}
}
