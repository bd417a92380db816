# Makes RKE's containers. Their images are empty, and they run the host's programs.
ssl=/etc/kubernetes/ssl
hyperkube=rancher/hyperkube:v{{.Version}}-rancher1 etcd=rancher/mirrored-coreos-etcd:v{{.EtcdVersion}} tools=rancher/rke-tools:v0.1.0
mkdir -p /run/image/{usr,tmp,run,var,etc} /var/lib/{etcd,kubelet,cni,cri-dockerd,rook} /var/log/{pods,containers,kube-audit}
for dir in bin sbin lib lib64; do ln -s usr/$dir /run/image/$dir; done
ln -s /run /run/image/var/run
cp /etc/{machine-id,passwd,group,os-release} /run/image/etc
for image in $hyperkube $etcd $tools; do
  tar -C /run/image -c . | docker import -m $image -c 'ENV PATH=/usr/lib/rke:/usr/sbin:/usr/bin' - $image
done
docker create --name service-sidekick --network none -v /opt/rke-tools $tools /bin/bash

# container NAME OPTION... IMAGE COMMAND...
container() {
  docker create --name "$1" --label "io.rancher.rke.container.name=$1" --network host --restart always \
    --volumes-from service-sidekick -v /usr:/usr:ro -v /etc/alternatives:/etc/alternatives:ro "${@:2}"
}
config='-v /etc/kubernetes:/etc/kubernetes'
# A lab host runs no privileged container.
privileged='--pid host --cap-add SYS_ADMIN --cap-add NET_ADMIN --cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH
  --security-opt seccomp=unconfined -v /run:/run -v /proc:/host/proc'
ciphers=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305
ciphers=$ciphers,TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305
members= endpoints=
{{- range .Nodes}}{{if .Etcd}}
members=$members,etcd-{{.Name}}=https://{{.Address}}:2380 endpoints=$endpoints,https://{{.Address}}:2379
{{- end}}{{end}}

{{if .Etcd}}
own=$ssl/kube-etcd-{{.Dashed}}
chown 52034:52034 /var/lib/etcd $ssl/kube-etcd-*
chmod 700 /var/lib/etcd
chmod 644 $ssl/kube-ca.pem
container etcd $config -v /var/lib/etcd:/var/lib/rancher/etcd/ --user 52034:52034 -e ETCDCTL_API=3 -e ETCDCTL_CACERT=$ssl/kube-ca.pem \
  -e ETCDCTL_CERT=$own.pem -e ETCDCTL_KEY=$own-key.pem -e ETCDCTL_ENDPOINTS=https://127.0.0.1:2379 -e ETCD_UNSUPPORTED_ARCH=x86_64 \
  $etcd etcd --name=etcd-{{.Name}} --data-dir=/var/lib/rancher/etcd/ \
  --listen-client-urls=https://0.0.0.0:2379 --advertise-client-urls=https://{{.Address}}:2379 \
  --listen-peer-urls=https://0.0.0.0:2380 --initial-advertise-peer-urls=https://{{.Address}}:2380 \
  --initial-cluster-token=etcd-cluster-1 --initial-cluster="${members#,}" --initial-cluster-state=new \
  --client-cert-auth=true --trusted-ca-file=$ssl/kube-ca.pem --cert-file=$own.pem --key-file=$own-key.pem \
  --peer-client-cert-auth=true --peer-trusted-ca-file=$ssl/kube-ca.pem --peer-cert-file=$own.pem --peer-key-file=$own-key.pem \
  --cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 \
  --election-timeout=5000 --heartbeat-interval=500
container etcd-rolling-snapshots $tools sleep infinity
docker start etcd etcd-rolling-snapshots
{{end}}

{{if .ControlPlane}}
printf '%s\n' 'apiVersion: audit.k8s.io/v1' 'kind: Policy' 'metadata:' '  creationTimestamp: null' 'rules:' '- level: Metadata' \
  >/etc/kubernetes/audit-policy.yaml
cat >/etc/kubernetes/admission.yaml <<'END'
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: EventRateLimit
  path: ""
  configuration:
    {apiVersion: eventratelimit.admission.k8s.io/v1alpha1, kind: Configuration, limits: [{type: Server, qps: 5000, burst: 20000}]}
- name: PodSecurity
  path: ""
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: privileged, enforce-version: latest}
    exemptions: {}
END
plugins=NamespaceLifecycle,LimitRanger,ServiceAccount,DefaultStorageClass,DefaultTolerationSeconds,MutatingAdmissionWebhook
plugins=$plugins,ValidatingAdmissionWebhook,ResourceQuota,NodeRestriction,Priority,TaintNodesByCondition,PersistentVolumeClaimResize
container kube-apiserver $config -v /var/log/kube-audit:/var/log/kube-audit -e RKE_AUDITLOG_CONFIG_CHECKSUM=0 $hyperkube kube-apiserver \
  --advertise-address={{.Address}} --bind-address=0.0.0.0 --secure-port=6443 --allow-privileged=true --profiling=false \
  --anonymous-auth=false --authorization-mode=Node,RBAC --client-ca-file=$ssl/kube-ca.pem \
  --enable-admission-plugins=$plugins --admission-control-config-file=/etc/kubernetes/admission.yaml \
  --audit-policy-file=/etc/kubernetes/audit-policy.yaml --audit-log-path=/var/log/kube-audit/audit-log.json \
  --audit-log-format=json --audit-log-maxage=30 --audit-log-maxbackup=10 --audit-log-maxsize=100 \
  --storage-backend=etcd3 --etcd-prefix=/registry --etcd-servers="${endpoints#,}" --encryption-provider-config=$ssl/encryption.yaml \
  --etcd-cafile=$ssl/kube-ca.pem --etcd-certfile=$ssl/kube-node.pem --etcd-keyfile=$ssl/kube-node-key.pem \
  --tls-cert-file=$ssl/kube-apiserver.pem --tls-private-key-file=$ssl/kube-apiserver-key.pem --tls-cipher-suites=$ciphers \
  --kubelet-client-certificate=$ssl/kube-apiserver.pem --kubelet-client-key=$ssl/kube-apiserver-key.pem \
  --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname --runtime-config=authorization.k8s.io/v1beta1=true \
  --proxy-client-cert-file=$ssl/kube-apiserver-proxy-client.pem --proxy-client-key-file=$ssl/kube-apiserver-proxy-client-key.pem \
  --requestheader-client-ca-file=$ssl/kube-apiserver-requestheader-ca.pem --requestheader-allowed-names=kube-apiserver-proxy-client \
  --requestheader-extra-headers-prefix=X-Remote-Extra- --requestheader-group-headers=X-Remote-Group \
  --requestheader-username-headers=X-Remote-User \
  --service-account-issuer=rke --api-audiences=unknown --service-account-lookup=true \
  --service-account-key-file=$ssl/kube-service-account-token-key.pem \
  --service-account-signing-key-file=$ssl/kube-service-account-token-key.pem \
  --service-cluster-ip-range=10.43.0.0/16 --service-node-port-range=30000-32767
access() { for flag in kubeconfig authentication-kubeconfig authorization-kubeconfig; do echo "--$flag=$ssl/kubecfg-$1.yaml"; done; }
container kube-controller-manager $config $hyperkube kube-controller-manager $(access kube-controller-manager) \
  --cloud-provider= --allow-untagged-cloud=true --configure-cloud-routes=false --enable-hostpath-provisioner=false \
  --allocate-node-cidrs=true --cluster-cidr=10.42.0.0/16 --service-cluster-ip-range=10.43.0.0/16 \
  --root-ca-file=$ssl/kube-ca.pem --service-account-private-key-file=$ssl/kube-service-account-token-key.pem \
  --use-service-account-credentials=true --leader-elect=true --node-monitor-grace-period=40s --profiling=false \
  --terminated-pod-gc-threshold=1000 --v=2
container kube-scheduler $config $hyperkube kube-scheduler $(access kube-scheduler) --leader-elect=true --profiling=false --v=2
docker start kube-apiserver kube-controller-manager kube-scheduler
{{else}}
cat >/etc/kubernetes/proxy.cfg <<'END'
listen api
  bind :6443
  maxconn 500
  timeout connect 2s
  retries 3
  option redispatch 1
{{- range .Nodes}}{{if .ControlPlane}}
  server {{.Name}} {{.Address}}:6443
{{- end}}{{end}}
END
container nginx-proxy $config $tools haproxy -n 500 -db -f /etc/kubernetes/proxy.cfg
docker start nginx-proxy
{{end}}

# The host's /proc has the kernel settings that the kubelet insists on, and only the network's can be written there.
printf '#!/bin/sh\nmount --rbind /host/proc /proc && exec "$@"\n' | install /dev/stdin /usr/lib/rke/with-proc
install /dev/stdin /usr/lib/rke/with-cri-dockerd <<'END'
#!/bin/bash
rm -f /var/run/cri-dockerd.sock
cri-dockerd --network-plugin=cni --pod-infra-container-image={{.PauseImage}} --streaming-bind-addr=127.0.0.1:10010 &
until [ -S /var/run/cri-dockerd.sock ]; do sleep 0.1; done
"$@" --cgroup-driver=cgroupfs &
wait -n
END
container kubelet $config $privileged -e RKE_KUBELET_CRIDOCKERD=true \
  $(for dir in /etc/cni /opt/cni /var/lib/cni /var/lib/cri-dockerd /var/lib/rook /var/log/containers /var/log/pods /sys /dev; do echo "-v $dir:$dir"; done) \
  -v /var/lib/kubelet:/var/lib/kubelet:shared -v /var/lib/containerd/docker:/var/lib/containerd/docker:rslave \
  $hyperkube with-proc with-cri-dockerd kubelet --hostname-override={{.Name}} --kubeconfig=$ssl/kubecfg-kube-node.yaml \
  --container-runtime-endpoint=unix:///var/run/cri-dockerd.sock --pod-infra-container-image={{.PauseImage}} \
  --address=0.0.0.0 --read-only-port=0 --anonymous-auth=false --authentication-token-webhook=true --authorization-mode=Webhook \
  --client-ca-file=$ssl/kube-ca.pem --tls-cipher-suites=$ciphers --cloud-provider= \
  --cluster-dns=10.43.0.10 --cluster-domain=cluster.local --resolv-conf=/etc/resolv.conf \
  --root-dir=/var/lib/kubelet --volume-plugin-dir=/var/lib/kubelet/volumeplugins --cgroups-per-qos=True --fail-swap-on=false \
  --event-qps=0 --make-iptables-util-chains=true --streaming-connection-idle-timeout=30m --v=2 \
{{- if and .ControlPlane (not .Worker)}}
  --register-with-taints=node-role.kubernetes.io/controlplane=true:NoSchedule \
{{- end}}
  --image-gc-high-threshold=100 \
  '--eviction-hard=memory.available<20Mi,nodefs.available<0%,nodefs.inodesFree<0%,imagefs.available<0%,imagefs.inodesFree<0%'
container kube-proxy $config $privileged $hyperkube with-proc kube-proxy --hostname-override={{.Name}} \
  --kubeconfig=$ssl/kubecfg-kube-proxy.yaml --cluster-cidr=10.42.0.0/16 --healthz-bind-address=127.0.0.1 --v=2 \
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
