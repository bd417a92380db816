// Package cni finds the well-known network plugins among a commit's objects, and refuses those that contradict the
// cluster file. Where it cannot see a setting, it refuses nothing.
package cni

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/spec"
)

// Check takes a cluster with its defaults.
func Check(cluster *spec.Cluster, content addon.Content) error {
	c := &commit{cluster: cluster, objects: content.Objects, complete: len(content.Unseen) == 0}
	for _, object := range content.Objects {
		var daemon struct {
			Spec struct{ Template corev1.PodTemplateSpec }
		}
		if object.Kind != "DaemonSet" || !decode(object, &daemon) {
			continue
		}
		pod := daemon.Spec.Template.Spec
		for _, container := range pod.Containers {
			c.agents = append(c.agents, agent{object, pod, container})
		}
	}
	var problems []error
	for _, a := range c.agents {
		problems = append(problems, at(a.owner, c.checkAgent(a)))
	}
	for _, object := range content.Objects {
		if object.Group == "operator.tigera.io" && object.Kind == "Installation" {
			problems = append(problems, at(object, c.checkCalicoOperator(object)))
		}
	}
	return errors.Join(problems...)
}

// commit is what the checks look at.
type commit struct {
	cluster *spec.Cluster
	objects []addon.Object
	agents  []agent
	// complete is set where every add-on could be read, so that what is not there is known not to be.
	complete bool
}

// checkAgent goes by the container's name, which outlasts a mirror's image names and a kustomization's prefix.
func (c *commit) checkAgent(a agent) error {
	switch a.container.Name {
	case "kube-flannel":
		return c.checkFlannel(a)
	case "calico-node":
		return c.checkCalico(a)
	case "cilium-agent":
		return c.checkCilium(a)
	case "weave":
		return c.checkAlone("Weave Net")
	case "kube-router":
		if !a.turnsOff("--run-router") && !a.turnsOff("--enable-cni") {
			return c.checkAlone("kube-router, without --run-router=false,")
		}
	case "antrea-agent":
		if c.isAntreaPrimary(a) {
			return c.checkAlone("Antrea")
		}
	}
	return nil
}

// checkAlone is for a plugin that gives pods their network itself.
func (c *commit) checkAlone(plugin string) error {
	if c.cluster.Network.Plugin != spec.PluginRouted {
		return nil
	}
	return fmt.Errorf("%s is a network plugin, and so is Keelson's own, network.plugin: routed; "+
		"set network.plugin: none, or remove the add-on", plugin)
}

// checkNodeCIDRs is for a plugin that takes pods' addresses from their Node's pod CIDR.
func (c *commit) checkNodeCIDRs(plugin string) error {
	if c.cluster.Network.AllocatesNodeCIDRs() {
		return nil
	}
	return fmt.Errorf("%s needs each Node's pod CIDR, and network.allocateNodeCIDRs is false; "+
		"create the cluster without that key, or give the plugin a pool of its own", plugin)
}

func (c *commit) isAntreaPrimary(a agent) bool {
	var config struct{ TrafficEncapMode string }
	text, found := c.configWith(a, "antrea-agent.conf")["antrea-agent.conf"]
	return found && yaml.Unmarshal([]byte(text), &config) == nil &&
		!strings.EqualFold(config.TrafficEncapMode, "networkPolicyOnly")
}

func at(object addon.Object, problem error) error {
	if problem == nil {
		return nil
	}
	return fmt.Errorf("add-on %s: %s: %w", object.Addon, object.ObjectID, problem)
}

// decode passes by stand-ins, and by what does not fit, which the API server refuses.
func decode(object addon.Object, into any) bool {
	return !object.Unseen && json.Unmarshal(object.Manifest, into) == nil
}
