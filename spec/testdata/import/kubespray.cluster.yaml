apiVersion: keelson.dev/v1
kind: Cluster
name: shop-local
kubernetes:
  version: 1.32.4
ssh:
  bastion: gate@jump.example.com
api:
  endpoint: 203.0.113.10
  port: 8443
  extraNames: [203.0.113.10]
network:
  dnsDomain: shop.local
  podCIDR: 10.233.64.0/18
  serviceCIDR: 10.50.0.0/18
  plugin: routed
  encapsulation: vxlan
  vxlan:
    port: 8472
components:
  kube-proxy:
    config:
      mode: iptables
hosts:
  - name: cp-1
    address: 203.0.113.11
    internalAddress: 198.51.100.11
    roles: [etcd, controlplane]
    ssh: {user: ops}
  - name: db-1
    address: 198.51.100.21
    roles: [worker]
    ssh: {user: ops, port: 2200}
    taints: [{key: dedicated, value: db, effect: NoSchedule}]
  - name: web-09.example.com
    address: web-09.example.com
    roles: [worker]
    ssh: {user: www}
    labels: {tier: web}
  - name: web-10.example.com
    address: web-10.example.com
    roles: [worker]
    ssh: {user: www}
    labels: {tier: web}
