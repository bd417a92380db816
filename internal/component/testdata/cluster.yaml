apiVersion: keelson.dev/v1
kind: Cluster
name: prod
kubernetes: {version: 1.34.3}
etcd: {version: 3.5.16, snapshots: {}}
api: {endpoint: k8s.example.com}
hosts:
  - {name: all-1, address: all-1.example.com, internalAddress: 198.51.100.11, roles: [loadbalancer, etcd, controlplane, worker]}
  - {name: cp-2, address: 198.51.100.12, roles: [etcd, controlplane]}
  - {name: web-1, address: 198.51.100.21, roles: [worker]}
