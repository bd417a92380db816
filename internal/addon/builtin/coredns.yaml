apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:coredns
rules:
  - apiGroups: [""]
    resources: [endpoints, namespaces, pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:coredns
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:coredns"}
subjects:
  - {kind: ServiceAccount, name: coredns, namespace: kube-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  # Network policies see the pod's port, and expect 53. It is not served on loopback, where a host's 127.0.0.1 in
  # resolv.conf would make a loop. The cluster's own names are not cached, and a block of their own says that to
  # every release of CoreDNS.
  Corefile: |
    {{.Domain}}:53 in-addr.arpa:53 ip6.arpa:53 {
        bind {{$.Bind}}
        errors
        ready :8181
        prometheus :9153
        kubernetes {{.Domain}} in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
            ttl 30
        }
        forward . {{.Forwarding.Upstreams}} {
            max_concurrent 1000
        }
        loadbalance
    }
{{- range .Forwarding.Stubs}}
    {{.Zone}}:53 {
        bind {{$.Bind}}
        errors
        prometheus :9153
{{- if .Shared}}
        kubernetes {{$.Domain}} {{.Zone}} {
            fallthrough
            ttl 30
        }
{{- else}}
        cache 30
{{- end}}
        forward . {{.Servers}} {
            max_concurrent 1000
        }
        loadbalance
    }
{{- end}}
    .:53 {
        bind {{$.Bind}}
        errors
        health :8080 {
            lameduck 5s
        }
        prometheus :9153
        forward . {{.Forwarding.Upstreams}} {
            max_concurrent 1000
        }
        cache 30
        loop
        reload
        loadbalance
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  namespace: kube-system
  labels: {k8s-app: kube-dns}
spec:
{{- if not .DNS.Autoscaled}}
  replicas: {{.DNS.Pods}}
{{- end}}
  selector:
    matchLabels: {k8s-app: kube-dns}
  strategy:
    type: RollingUpdate
    # The only pod stays until its successor answers.
    rollingUpdate: {maxUnavailable: {{if or .DNS.Autoscaled (eq .DNS.Pods 1)}}0{{else}}1{{end}}}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
{{- with .Forwarding.Digest}}
      annotations: {keelson.dev/forwarding: {{quote .}}}
{{- end}}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      nodeSelector: {kubernetes.io/os: linux}
{{- if .Spread}}
      # The second pod waits for a second Node, or both would go to the first that is Ready.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          minDomains: 2
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {k8s-app: kube-dns}
          matchLabelKeys: [pod-template-hash]
{{- end}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {k8s-app: kube-dns}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        # For an image whose binary lacks the capability below.
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "53"}]
      containers:
        - name: coredns
          image: {{quote .Image}}
          imagePullPolicy: IfNotPresent
          args: [-conf, /etc/coredns/Corefile]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
            - {name: metrics, containerPort: 9153, protocol: TCP}
          resources:
            requests: {cpu: 100m, memory: 70Mi}
            limits: {memory: {{quote .DNS.Memory}}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # Upstream's binary carries this as a file capability, and the
              # kernel refuses to run it where the capability is out of reach.
              add: [NET_BIND_SERVICE]
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /health, port: 8080}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
      volumes:
        - name: config
          configMap: {name: coredns}
---
apiVersion: v1
kind: Service
metadata:
  name: {{quote .DNS.Service}}
  namespace: kube-system
  labels:
    k8s-app: kube-dns
    kubernetes.io/cluster-service: "true"
    kubernetes.io/name: CoreDNS
spec:
  clusterIP: {{quote .Address}}
{{- if gt (len .Addresses) 1}}
  clusterIPs: [{{range .Addresses}}"{{.}}", {{end}}]
  ipFamilyPolicy: RequireDualStack
  ipFamilies: [IPv4, IPv6]
{{- end}}
  selector: {k8s-app: kube-dns}
  ports:
    # By name, so that each pod is reached at its own port during a rollout.
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
    - {name: metrics, port: 9153, targetPort: 9153, protocol: TCP}
