apiVersion: k0sctl.k0sproject.io/v1beta1
kind: Cluster
metadata:
  name: edge
spec:
  hosts:
    - role: controller+worker
      hostname: CP-1
      privateAddress: 198.51.100.11
      ssh:
        address: 203.0.113.11
        keyPath: ~/.ssh/edge
        bastion: {address: jump.example.com, user: gate, port: 2222}
      installFlags:
        - --debug
    - role: worker
      ssh: {address: 198.51.100.21, user: ops, port: 2200}
      environment:
        HTTPS_PROXY: http://proxy:hunter2-proxy@proxy.example.com
      installFlags:
        - --labels=rack=r1,spot=no
        - --taints dedicated=db:NoSchedule
        - --kubelet-extra-args="--max-pods=200 --node-ip=198.51.100.21"
    - role: worker
      hostname: web-2
      openSSH: {address: web-2.example.com}
  k0s:
    version: v1.33.4+k0s.0
    config:
      apiVersion: k0s.k0sproject.io/v1beta1
      kind: ClusterConfig
      metadata: {name: k0s}
      spec:
        api:
          externalAddress: k8s.example.com
          sans: [203.0.113.10]
          extraArgs:
            oidc-issuer-url: https://login.example.com
            oidc-client-id: ${CLIENT}
        storage:
          type: etcd
          etcd:
            extraArgs: {quota-backend-bytes: "4294967296"}
        network:
          provider: calico
          podCIDR: 10.60.0.0/16
          dualStack: {enabled: true, IPv6podCIDR: "fd00:60::/56", IPv6serviceCIDR: "fd00:96::/108"}
          kubeProxy:
            mode: ipvs
            ipvs: {strictARP: true, syncPeriod: 0s}
        extensions:
          helm:
            repositories: [{name: own, url: "https://charts.example.com", password: hunter2-charts}]
