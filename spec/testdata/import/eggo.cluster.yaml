apiVersion: keelson.dev/v1
kind: Cluster
name: plant
kubernetes:
  version: 1.34.3
ssh:
  user: root
api:
  endpoint: k8s.example.com
  port: 8443
  extraNames: [api.example.com, 203.0.113.10]
network:
  podCIDR: 10.200.0.0/16
  serviceCIDR: 10.33.0.0/16
  dnsDomain: plant.local
  plugin: none  # list a network plugin under addons, or write routed
images:
  pause: "registry.example.com/pause:3.9"
components:
  kubelet:
    extraArgs:
      max-pods: "200"
dataDirs:
  kubelet: /data/kubelet
registries:
  - {name: docker.io, mirrors: ["https://mirror.example.com"]}
packages:
  worker: [nfs-utils]
hooks:
  - name: controlplane-pre-join-prepare
    when: pre-join
    roles: [controlplane]
    script: hooks/prepare.sh
    timeout: 2m
  - {name: worker-post-remove-leave, when: post-remove, roles: [worker], script: hooks/leave.sh, timeout: 30s}
hosts:
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: plant-master-1, address: 198.51.100.12, roles: [etcd, controlplane]}
  - {name: cp-3, address: 198.51.100.13, roles: [etcd, controlplane, worker]}
  - {name: plant-worker-1, address: 198.51.100.21, roles: [worker], ssh: {port: 2200}}
  - {name: lb, address: 198.51.100.10, roles: [loadbalancer]}
