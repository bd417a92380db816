clusterName: cluster.local
certificatesDir: /etc/kubernetes/ssl
etcd:
  external:
    endpoints: [{{range .Members}}"https://{{.}}:2379", {{end}}]
    caFile: /etc/ssl/etcd/ssl/ca.pem
    certFile: /etc/ssl/etcd/ssl/node-{{.Name}}.pem
    keyFile: /etc/ssl/etcd/ssl/node-{{.Name}}-key.pem
apiServer:
  certSANs: [localhost, 127.0.0.1, "::1", {{range .Planes}}{{.}}, {{end}}{{range .Servers}}{{.}}, {{end}}]
  extraArgs:
    - {name: anonymous-auth, value: "True"}
    - {name: authorization-mode, value: "Node,RBAC"}
    - {name: bind-address, value: "::"}
    - {name: default-not-ready-toleration-seconds, value: "300"}
    - {name: default-unreachable-toleration-seconds, value: "300"}
    - {name: enable-aggregator-routing, value: "False"}
    - {name: encryption-provider-config, value: /etc/kubernetes/ssl/secrets_encryption.yaml}
    - {name: endpoint-reconciler-type, value: lease}
    - {name: etcd-compaction-interval, value: 5m0s}
    - {name: event-ttl, value: 1h0m0s}
    - {name: kubelet-preferred-address-types, value: "InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP"}
    - {name: profiling, value: "False"}
    - {name: request-timeout, value: 1m0s}
    - {name: service-account-lookup, value: "True"}
    - {name: service-node-port-range, value: 30000-32767}
    - {name: storage-backend, value: etcd3}
controllerManager:
  extraArgs:
    - {name: bind-address, value: "::"}
    - {name: configure-cloud-routes, value: "false"}
    - {name: leader-elect-lease-duration, value: 15s}
    - {name: leader-elect-renew-deadline, value: 10s}
    - {name: node-cidr-mask-size-ipv4, value: "24"}
    - {name: node-monitor-grace-period, value: 40s}
    - {name: node-monitor-period, value: 5s}
    - {name: profiling, value: "False"}
    - {name: terminated-pod-gc-threshold, value: "12500"}
scheduler:
  extraArgs:
    - {name: bind-address, value: "::"}
    - {name: config, value: /etc/kubernetes/kubescheduler-config.yaml}
    - {name: profiling, value: "False"}
  extraVolumes:
    - name: kubescheduler-config
      hostPath: /etc/kubernetes/kubescheduler-config.yaml
      mountPath: /etc/kubernetes/kubescheduler-config.yaml
      readOnly: true
