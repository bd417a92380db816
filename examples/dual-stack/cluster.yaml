# Pods, Services, DNS and Nodes have IPv4 and IPv6. This is chosen at creation, and cannot be added later.
apiVersion: keelson.dev/v1
kind: Cluster
name: prod
kubernetes:
  version: 1.37.3
ssh:
  user: ops
network:
  podCIDR: [10.244.0.0/16, "fd00:244::/56"]
  serviceCIDR: [10.96.0.0/12, "fd00:96::/112"]

hosts:
  # Each Node needs an IPv6 address, which Keelson finds on it.
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: worker-1, address: 198.51.100.21, roles: [worker]}
  # Where a host has several, this says which.
  - {name: worker-2, address: 198.51.100.22, internalAddressIPv6: "2001:db8::22", roles: [worker]}
