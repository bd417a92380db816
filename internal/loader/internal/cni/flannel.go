package cni

import (
	"encoding/json"
	"fmt"
	"net/netip"
)

// checkFlannel serves Canal too. Flannel does not start on a Node whose pod CIDR lies outside its network.
func (c *commit) checkFlannel(a agent) error {
	if err := c.checkAlone("Flannel"); err != nil {
		return err
	}
	var config struct{ Network netip.Prefix }
	text := c.configWith(a, "net-conf.json")["net-conf.json"]
	_, fromNodes := a.flag("--kube-subnet-mgr")
	if err := c.checkNodeCIDRs("Flannel"); err != nil && fromNodes {
		return err
	}
	readable := json.Unmarshal([]byte(text), &config) == nil && config.Network.IsValid()
	pods := c.cluster.Network.PodCIDR.IPv4
	// Nodes get their CIDRs from the start of the cluster's, so a smaller network there serves a smaller cluster.
	if !fromNodes || !readable || config.Network.Contains(pods.Masked().Addr()) {
		return nil
	}
	return fmt.Errorf("the Network in Flannel's net-conf.json is %s, and network.podCIDR is %s; "+
		"set that Network, or the chart's podCidr, to %[2]s", config.Network, pods)
}
