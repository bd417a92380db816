# What Kubespray puts on a Node before it runs kubeadm.
mkdir -p /etc/kubernetes/ssl /etc/kubernetes/manifests
ln -s /etc/kubernetes/ssl /etc/kubernetes/pki
cat >/etc/systemd/system/kubelet.service <<'END'
[Unit]
After=containerd.service
Wants=containerd.service

[Service]
EnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/local/bin/kubelet $KUBE_LOG_LEVEL $KUBELET_ADDRESS $KUBELET_HOSTNAME $KUBELET_ARGS
Restart=always
RestartSec=10s

[Install]
WantedBy=multi-user.target
END
cat >/etc/kubernetes/kubelet.env <<'END'
KUBE_LOG_LEVEL="--v=2"
KUBELET_ADDRESS="--node-ip={{.Address}}"
KUBELET_HOSTNAME="--hostname-override={{.Name}}"
KUBELET_ARGS="--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
--config=/etc/kubernetes/kubelet-config.yaml \
--kubeconfig=/etc/kubernetes/kubelet.conf \
--runtime-cgroups=/system.slice/containerd.service"
END
cat >/etc/kubernetes/kubelet-config.yaml <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: false}, webhook: {enabled: true}, x509: {clientCAFile: /etc/kubernetes/ssl/ca.crt}}
authorization: {mode: Webhook}
address: "{{.Address}}"
clusterDNS: [10.233.0.3]
clusterDomain: cluster.local
containerRuntimeEndpoint: unix:///var/run/containerd/containerd.sock
kubeletCgroups: /system.slice/kubelet.service
kubeReserved: {cpu: 100m, memory: 256Mi}
protectKernelDefaults: true
resolvConf: /etc/resolv.conf
rotateCertificates: true
staticPodPath: /etc/kubernetes/manifests
{{template "kubelet.yaml"}}
END
{{if .Plane}}
cat >/etc/kubernetes/ssl/secrets_encryption.yaml <<'END'
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers: [{secretbox: {keys: [{name: key, secret: "{{.EncryptionKey}}"}]}}, {identity: {}}]
END
cat >/etc/kubernetes/kubescheduler-config.yaml <<'END'
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
leaderElection: {leaseDuration: 15s, renewDeadline: 10s}
END
printf '#!/bin/sh\n/usr/local/bin/kubeadm certs renew all\n' >/usr/local/bin/k8s-certs-renew.sh
chmod 755 /usr/local/bin/k8s-certs-renew.sh
printf '[Service]\nType=oneshot\nExecStart=/usr/local/bin/k8s-certs-renew.sh\n' >/etc/systemd/system/k8s-certs-renew.service
printf '[Timer]\nOnCalendar=2099-01-01\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/k8s-certs-renew.timer
systemctl enable --quiet --now k8s-certs-renew.timer
{{else}}
# HAProxy stands in for nginx, which the lab lacks.
mkdir -p /etc/nginx
cat >/etc/nginx/nginx.conf <<'END'
global
  maxconn 500
listen kubernetes
  bind 127.0.0.1:6443
  timeout connect 1s
  timeout client 10m
  timeout server 10m
  option redispatch 1
{{- range .Servers}}
  server {{.}} {{.}}:6443
{{- end}}
END
cat >/etc/kubernetes/manifests/nginx-proxy.yml <<'END'
apiVersion: v1
kind: Pod
metadata: {name: nginx-proxy, namespace: kube-system, labels: {k8s-app: kube-nginx}}
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
    - name: nginx-proxy
      image: {{.HAProxyImage}}
      command: [haproxy, -db, -f, /etc/nginx/nginx.conf]
      volumeMounts: [{name: etc-nginx, mountPath: /etc/nginx, readOnly: true}]
  volumes: [{name: etc-nginx, hostPath: {path: /etc/nginx}}]
END
{{end}}
