# Every kubelet has one certificate, whose rights come from its group.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:node", annotations: {rbac.authorization.kubernetes.io/autoupdate: "false"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node"}
subjects: [{kind: Group, name: "system:nodes"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: proxy-clusterrole-kubeapiserver}
rules: [{apiGroups: [""], resources: [nodes/proxy, nodes/log], verbs: [get, create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: proxy-role-binding-kubernetes-master}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: proxy-clusterrole-kubeapiserver}
subjects: [{kind: User, name: kube-apiserver}]
---
# A network plugin that keeps its addresses on disk and maps host ports, as Canal does.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: lab-network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: lab-network}}
  template:
    metadata: {labels: {app: lab-network}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: routes
          image: {{.BusyboxImage}}
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /cni}]
          env: [{name: OWN, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -ec
            - |
              {{- range .Nodes}}
              if [ {{.Address}} = "$OWN" ]; then own={{.Subnet}}; else ip route replace {{.Subnet}}.0/24 via {{.Address}}; fi
              {{- end}}
              printf '{"name": "k8s-pod-network", "cniVersion": "0.3.1", "plugins": [
                {"type": "bridge", "isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "%s.0/24"} },
                {"type": "portmap", "capabilities": {"portMappings": true} }]}' $own >/cni/new
              mv /cni/new /cni/10-canal.conflist
              exec sleep 2147483647
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "system:coredns"}
rules: [{apiGroups: ["", discovery.k8s.io], resources: [endpoints, services, pods, namespaces, endpointslices], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:coredns"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:coredns"}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
      errors
      health {
        lameduck 5s
      }
      ready
      kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
      }
      prometheus :9153
      forward . "/etc/resolv.conf"
      cache 30
      loop
      reload
      loadbalance
    } # A comment ends RKE's too.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system, labels: {k8s-app: kube-dns}}
spec:
  replicas: 2
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}, {effect: NoExecute, operator: Exists}, {effect: NoSchedule, operator: Exists}]
      nodeSelector: {kubernetes.io/os: linux}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: node-role.kubernetes.io/worker, operator: Exists}]}]
      volumes: [{name: config-volume, configMap: {name: coredns, items: [{key: Corefile, path: Corefile}]}}]
      containers:
        - name: coredns
          image: {{.DNSImage}}
          args: [-conf, /etc/coredns/Corefile]
          resources: {limits: {memory: 170Mi}, requests: {cpu: 100m, memory: 70Mi}}
          volumeMounts: [{name: config-volume, mountPath: /etc/coredns, readOnly: true}]
          ports: [{name: dns, containerPort: 53, protocol: UDP}, {name: dns-tcp, containerPort: 53}, {name: metrics, containerPort: 9153}]
          readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 2}
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system, labels: {k8s-app: kube-dns}}
spec:
  clusterIP: 10.43.0.10
  selector: {k8s-app: kube-dns}
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53}, {name: metrics, port: 9153}]
---
# It has the target of RKE's autoscaler, and scales nothing.
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns-autoscaler, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: coredns-autoscaler}}
  template:
    metadata: {labels: {k8s-app: coredns-autoscaler}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: autoscaler, image: "{{.BusyboxImage}}", command: [sh, -c, exec sleep 2147483647, --target=Deployment/coredns]}]
