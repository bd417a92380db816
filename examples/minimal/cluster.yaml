# One host with every role that a cluster needs.
apiVersion: keelson.dev/v1
kind: Cluster
name: solo
kubernetes:
  version: 1.37.3
hosts:
  - name: solo-1
    address: 198.51.100.11
    roles: [etcd, controlplane, worker]
