package vet_test

import (
	"testing"
	"time"

	"keelson.dev/keelson/internal/inherited"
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
