apiVersion: keelson.dev/v1
kind: Cluster
name: edge
kubernetes:
  version: 1.33.4
api:
  endpoint: k8s.example.com
  extraNames: [203.0.113.10]
network:
  podCIDR: [10.60.0.0/16, "fd00:60::/56"]
  serviceCIDR: [10.96.0.0/12, "fd00:96::/108"]
  plugin: none  # list a network plugin under addons, or write routed
components:
  etcd:
    extraArgs:
      quota-backend-bytes: "4294967296"
  kube-apiserver:
    extraArgs:
      oidc-issuer-url: "https://login.example.com"
  kube-proxy:
    config:
      ipvs:
        strictARP: true
      mode: ipvs
hosts:
  - name: cp-1
    address: 203.0.113.11
    internalAddress: 198.51.100.11
    roles: [etcd, controlplane, worker]
    ssh: {user: root, bastion: "gate@jump.example.com:2222"}
    taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
  - name: 198.51.100.21
    address: 198.51.100.21
    roles: [worker]
    ssh: {user: ops, port: 2200}
    labels: {rack: r1, spot: "no"}
    taints: [{key: dedicated, value: db, effect: NoSchedule}]
    components: {kubelet: {extraArgs: {max-pods: "200"}}}
  - {name: web-2, address: web-2.example.com, roles: [worker]}
