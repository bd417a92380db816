apiVersion: keelson.dev/v1
kind: Cluster
name: shop-eu-prod
kubernetes:
  version: 1.32.4
etcd:
  version: 3.5.16
  snapshots:
    schedule: "*-*-* 00/6:00:00"
    keep: 20
    s3:
      endpoint: "https://s3.example.com"
      bucket: backups
      prefix: shop
      accessKey:
        fromEnv: KEELSON_SECRET_S3_ACCESS_KEY
      secretKey:
        fromEnv: KEELSON_SECRET_S3_SECRET_KEY
ssh:
  user: ops
  bastion: "gate@jump.example.com:2222"
api:
  extraNames: [k8s.example.com, 203.0.113.10]
network:
  podCIDR: 10.60.0.0/16
  nodeMaskSize: 23
  serviceCIDR: 10.50.0.0/16
  dnsDomain: shop.local
  dnsAddress: 10.50.0.53
  plugin: none  # the one that runs stays; a new cluster needs one under addons
coredns:
  autoscaled: true  # by RKE's coredns-autoscaler
  stubDomains:
    corp.example.com: [198.51.100.54]
  upstreams: [198.51.100.53]
components:
  etcd:
    extraArgs:
      election-timeout: "5000"
      heartbeat-interval: "500"
  kube-apiserver:
    extraArgs:
      anonymous-auth: "false"
      api-audiences: [unknown, shop, vault]
      audit-log-maxage: "30"
      audit-log-maxbackup: "10"
      audit-log-maxsize: "100"
      audit-log-path: /var/log/kube-audit/audit-log.json
      audit-policy-file: /etc/kubernetes/files/audit-policy.yaml
      authorization-mode: "Node,RBAC,Webhook"
      enable-admission-plugins: "NodeRestriction,PodNodeSelector"
      oidc-ca-file: /etc/kubernetes/files/oidc-ca-file.pem
      oidc-issuer-url: "https://login.example.com/realms/shop"
      requestheader-allowed-names: kube-apiserver-proxy-client
      service-account-issuer: rke
      service-account-max-token-expiration: 24h
      service-node-port-range: 20000-22767
    files:
      - path: /etc/kubernetes/files/audit-policy.yaml
        content: |
          apiVersion: audit.k8s.io/v1
          kind: Policy
          rules:
          - level: Metadata
      - {path: /etc/kubernetes/files/oidc-ca-file.pem, source: files/oidc-ca-file.pem}
  kube-controller-manager:
    extraArgs:
      terminated-pod-gc-threshold: "1000"
  kubelet:
    extraArgs:
      feature-gates: KubeletServiceAccountTokenForCredentialProviders=true
      max-pods: "200"
    extraEnv:
      GOGC: "50"
  kube-proxy:
    config:
      healthzBindAddress: "127.0.0.1:10256"
  containerd:
    config:
      plugins:
        io.containerd.grpc.v1.cri:
          enable_unprivileged_ports: true  # as under Docker
          enable_unprivileged_icmp: true
dataDirs:
  etcd: /data/etcd
drain:
  timeout: 90s
rollout:
  maxUnavailable: 25%
registries:
  - {name: "registry.example.com:5000", username: puller, password: {fromEnv: KEELSON_SECRET_REGISTRY_1}}
pools:
  etcd-controlplane:
    labels:
      node-role.kubernetes.io/etcd: "true"
      node-role.kubernetes.io/controlplane: "true"
  worker:
    labels:
      node-role.kubernetes.io/worker: "true"
hosts:
  - name: cp-1
    address: 203.0.113.11
    internalAddress: 198.51.100.11
    roles: [etcd, controlplane]
    pool: etcd-controlplane
  - name: 198.51.100.21
    address: 198.51.100.21
    roles: [worker]
    pool: worker
    ssh: {port: 2200}
    labels: {spot: "no", rack: "010", driver: "1.10", example.com/gpu: ""}
    taints: [{key: dedicated, value: db, effect: NoSchedule}]
  - {name: web-2.example.com, address: web-2.example.com, roles: [worker], pool: worker}
