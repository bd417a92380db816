package spec

import (
	"fmt"
	"time"
)

// Warnings lists what is valid but probably not meant, each with its remedy.
func (c *Cluster) Warnings() (warnings []string) {
	warnings = append(c.versionWarnings(), c.profileWarnings()...)
	holders := c.roleCounts()
	if members := holders[RoleEtcd]; members > 0 && members%2 == 0 {
		warnings = append(warnings,
			fmt.Sprintf("%d etcd hosts survive no more failures than %d; use an odd number", members, members-1))
	}
	if holders[RoleWorker] == 0 {
		warnings = append(warnings,
			"no host is a worker, so ordinary pods have nowhere to run; give a host the worker role")
	}
	if holders[RoleLoadBalancer] > 0 && c.API.Endpoint == "" {
		warnings = append(warnings, "a host has the loadbalancer role, and api.endpoint is not set; "+
			"set it to the name or address at which clients reach the balancer")
	}
	if proxy := c.Network.KubeProxy; proxy != nil && !*proxy && c.Network.Plugin == PluginRouted {
		warnings = append(warnings, "network.kubeProxy is false with the routed plugin, so nothing serves Services; "+
			"turn it on, or bring a replacement as an add-on")
	}
	return append(warnings, c.idleSettings()...)
}

// idleSettings has one warning for each component, since a pool can give its settings to hundreds of hosts.
func (c *Cluster) idleSettings() (warnings []string) {
	for _, name := range componentNames() {
		var hosts []string
		for _, host := range c.Hosts {
			if _, set := host.Components[name]; set && !c.runs(host.Roles, name) {
				hosts = append(hosts, host.Name)
			}
		}
		if len(hosts) == 1 {
			warnings = append(warnings,
				fmt.Sprintf("host %s has settings for %s, which it does not run; remove them", hosts[0], name))
		} else if len(hosts) > 1 {
			warnings = append(warnings, fmt.Sprintf(
				"host %s and %d more have settings for %s, which they do not run; remove them",
				hosts[0], len(hosts)-1, name))
		}
	}
	return warnings
}

// WarningsOn is Warnings, with what depends on the date.
func (c *Cluster) WarningsOn(day time.Time) []string {
	warnings := append([]string{}, c.Warnings()...)
	if series := c.Kubernetes.Series(); day.Format(time.DateOnly) > series.EndOfLife {
		warnings = append(warnings, fmt.Sprintf("Kubernetes 1.%d has had no security fixes since %s; "+
			"use a later minor version, and upgrade by one at a time", series.Minor, series.EndOfLife))
	}
	return warnings
}

func (c *Cluster) versionWarnings() (warnings []string) {
	series := c.Kubernetes.Series()
	if etcd := c.Etcd.Version; !etcd.IsZero() && etcd.Compare(series.Etcd) < 0 {
		warnings = append(warnings, fmt.Sprintf("etcd %s is older than Kubernetes 1.%d supports; use %s or later",
			etcd, series.Minor, series.Etcd))
	}
	if pinned := c.Containerd.Version; !pinned.IsZero() && series.ContainerdAdvice(pinned) != "" {
		warnings = append(warnings, series.ContainerdAdvice(pinned)+"; raise containerd.version")
	}
	return warnings
}

func (c *Cluster) profileWarnings() []string {
	if c.Profile != ProfileCIS {
		return nil
	}
	for _, server := range c.instances(ComponentAPIServer) {
		if file, named := server.AdmissionFile(); named && file == (File{}) {
			return []string{fmt.Sprintf("the admission configuration of %s is not among its files, so profile: cis "+
				"cannot add Pod Security defaults to it; list it under files, or put the defaults in it",
				c.Hosts[server.host].Name)}
		}
	}
	return nil
}
