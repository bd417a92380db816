# Three control-plane hosts, any one of which may fail, behind a load balancer.
apiVersion: keelson.dev/v1
kind: Cluster
name: prod
kubernetes:
  version: 1.37.3
etcd:
  snapshots:
    schedule: "*-*-* 00/6:00:00"
    keep: 8
ssh:
  user: ops
api:
  # Only clients outside the cluster use the balancer. Nodes work without it.
  endpoint: k8s.example.com
  extraNames: [198.51.100.10]
rollout:
  maxUnavailable: 25%

x-worker: &worker
  roles: [worker]
  labels: {example.com/pool: general}

hosts:
  - {name: lb-1, address: 198.51.100.10, roles: [loadbalancer]}
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: cp-2, address: 198.51.100.12, roles: [etcd, controlplane]}
  - {name: cp-3, address: 198.51.100.13, roles: [etcd, controlplane]}
  - {<<: *worker, name: worker-1, address: 198.51.100.21}
  - {<<: *worker, name: worker-2, address: 198.51.100.22}
  - name: db-1
    address: db-1.example.com
    internalAddress: 198.51.100.31
    roles: [worker]
    labels: {example.com/pool: database}
    taints:
      - {key: example.com/dedicated, value: database, effect: NoSchedule}
