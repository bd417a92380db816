cluster_name: lab
kubernetes_version: v{{.Version}}-rancher1-1
nodes:
{{- range .Nodes}}
  - address: {{.Address}}
    hostname_override: {{.Name}}
    user: ops
    role: [{{range .Roles}}{{.}}, {{end}}]
{{- end}}
services:
  etcd: {uid: 52034, gid: 52034}
  kube-api:
    secrets_encryption_config: {enabled: true}
  kubelet:
    infra_container_image: {{.PauseImage}}
    extra_binds: ["/var/lib/rook:/var/lib/rook"]
    # Lab hosts see how full the machine's disk is.
    extra_args:
      eviction-hard: memory.available<20Mi,nodefs.available<0%,nodefs.inodesFree<0%,imagefs.available<0%,imagefs.inodesFree<0%
      image-gc-high-threshold: 100
  kubeproxy:
    extra_args: {conntrack-max-per-core: 0, conntrack-tcp-timeout-established: 0, conntrack-tcp-timeout-close-wait: 0}
