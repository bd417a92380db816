package spec

import "slices"

// Packages lists operating system packages by role.
type Packages struct {
	// Packages for every host.
	All []Package `json:"all,omitempty"`
	// Packages for `loadbalancer` hosts.
	LoadBalancer []Package `json:"loadbalancer,omitempty"`
	// Packages for `etcd` hosts.
	Etcd []Package `json:"etcd,omitempty"`
	// Packages for `controlplane` hosts.
	ControlPlane []Package `json:"controlplane,omitempty"`
	// Packages for `worker` hosts.
	Worker []Package `json:"worker,omitempty"`
}

// Package is a package's name in each family. A bare name in the file sets both.
type Package struct {
	// The package's name on Debian and Ubuntu.
	Debian string `json:"debian,omitempty"`
	// The package's name in the RHEL family.
	RHEL string `json:"rhel,omitempty"`
}

// For lists the packages of a host with these roles.
func (p Packages) For(roles []Role) []Package {
	byRole := map[Role][]Package{
		RoleLoadBalancer: p.LoadBalancer, RoleEtcd: p.Etcd, RoleControlPlane: p.ControlPlane, RoleWorker: p.Worker,
	}
	packages := slices.Clone(p.All)
	for _, role := range roles {
		packages = append(packages, byRole[role]...)
	}
	return packages
}
