package main

import (
	"fmt"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
)

const untriedRKE = "No real RKE cluster has been tried, only a stand-in with its names, keys and flags.\n" +
	"Rehearse on a copy of your cluster first."

// adoptionNotice is what a person should know before agreeing. next is the state with the request in it.
func adoptionNotice(request state.Request, next *state.State) string {
	installer := next.Cluster.Adoption.Installer
	switch request.Kind {
	case state.RequestAdoptUndo:
		hosts := next.HostsAt(state.Swapping, state.Swapped, state.TakenOver, state.Returning)
		if len(hosts) == 0 {
			return fmt.Sprintf("Every host is %s's. This deletes what Keelson has left, and ends the adoption.",
				installer)
		}
		return fmt.Sprintf("This gives %s back to %s, each drained in its turn. Every write is kept; settings that "+
			"were committed since are not.", phrase.Count(len(hosts), "host"), installer)
	case state.RequestAdoptFinish:
		notice := fmt.Sprintf("This deletes what was saved of %s and its bootstrap tokens, and encrypts every Secret "+
			"with a new key.\nIt ends `keelson adopt undo`.", installer)
		if installer == state.RKE {
			notice += "\nEach host keeps the stopped container kubelet, in which pods may have kept files.\n" +
				"`docker diff kubelet` lists what it holds, and `docker rm -v kubelet` deletes it."
		}
		return notice
	default:
	}
	hosts := slices.DeleteFunc(next.HostsAt(state.Inherited, state.Swapping, state.Swapped, state.Returning),
		func(name string) bool { return !next.Hosts[name].Takeover.Asked })
	notice := fmt.Sprintf("This takes %s over from %s, each drained in its turn.", phrase.Count(len(hosts), "host"),
		installer)
	if next.CanUndo() {
		notice += " Until `keelson adopt finish`, `keelson adopt undo` gives them back."
	}
	notice += "\n" + keepAway(installer)
	if installer == state.RKE {
		notice += "\n" + untriedRKE
	}
	return notice
}

// keepAway warns of the old installer, which does not know that it has been replaced.
func keepAway(installer state.Installer) string {
	harmful := map[state.Installer]string{
		state.Kubeadm:   "`kubeadm reset` or `kubeadm upgrade`",
		state.Kubespray: "Kubespray's playbooks or `kubeadm reset`",
		state.RKE:       "`rke up` or `rke remove`",
	}[installer]
	return fmt.Sprintf("Never run %s on an adopted host, as that destroys it. Stop any pipeline that would.", harmful)
}

// afterAdoption names the next step.
func afterAdoption(current *state.State, installer state.Installer) string {
	adoption := reconcile.AdoptionOf(current)
	switch {
	case current.Cluster.Phase == state.Returned:
		return fmt.Sprintf("The cluster is %s's again. `keelson adopt` begins anew.", installer)
	case adoption == nil && len(current.Unfinished()) > 0:
		return "The adoption is finished, but for its new keys. `keelson reconcile --once` goes on with those."
	case adoption == nil:
		return "The adoption is finished. Keelson's state now has the cluster's keys: run `keelson state backup`."
	}
	return "Adoption " + strings.Join(adoption.Describe(), ".\n") + "."
}
