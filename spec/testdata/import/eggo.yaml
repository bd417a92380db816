cluster-id: Plant
username: root
password: hunter2-login
private-key-path: /root/.ssh/plant
masters:
  - {name: CP-1, ip: 198.51.100.11, port: 22, arch: amd64}
  - {ip: 198.51.100.12}
  - {name: cp-3, ip: 198.51.100.13}
workers:
  - {name: other-name, ip: 198.51.100.13}
  - {ip: 198.51.100.21, port: 2200, arch: arm64}
loadbalance:
  name: lb
  ip: 198.51.100.10
  bind-port: 8443
apiserver-endpoint: k8s.example.com:8443
apiserver-cert-sans:
  dnsnames: [api.example.com]
  ips: [203.0.113.10]
etcd-token: hunter2-etcd
service:
  cidr: 10.33.0.0/16
  dnsaddr: 10.33.0.10
  gateway: 10.33.0.1
network:
  podcidr: 10.200.0.0/16
  plugin: calico
  plugin-args: {NetworkYamlPath: /etc/kubernetes/addons/calico.yaml}
dns-domain: plant.local
pause-image: registry.example.com/pause:3.9
runtime: iSulad
registry-mirrors:
  - mirror.example.com
  - https://puller:hunter2-mirror@private.example.com
config-extra-args:
  - name: kubelet
    extra-args:
      "--max-pods": 200
      "--cgroup-driver": cgroupfs
      "--root-dir": /data/kubelet
  - name: etcd
    extra-args:
      "--auth-token=hunter2-flag": ""
  - name: container-engine
    extra-args: {"--debug": true}
install:
  kubernetes-worker:
    - {name: "kubelet,kube-proxy", type: bin, dst: /usr/bin}
  addition:
    master:
      - {name: prepare.sh, type: shell, schedule: prejoin, TimeOut: 2m}
      - {name: calico.yaml, type: yaml}
    worker:
      - {name: "nfs-utils,docker-engine", type: repo}
      - {name: leave.sh, type: shell, schedule: postcleanup}
      - {name: never.sh, type: shell}
