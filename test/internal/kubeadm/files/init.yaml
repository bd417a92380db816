apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: "{{.Token}}"}]
certificateKey: "{{.CertificateKey}}"
localAPIEndpoint: {advertiseAddress: "{{.Address}}"}
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs: [{name: node-ip, value: "{{.Address}}"}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v{{.Version}}
{{- if or .Kubespray (gt (len .Planes) 1)}}
controlPlaneEndpoint: "{{.Endpoint}}:6443"
{{- end}}
{{- if .Kubespray}}
{{template "kubespray-cluster.yaml" .}}
{{- else}}
etcd: {local: {imageTag: "{{.EtcdVersion}}"}}
{{- end}}
{{- if .Bare}}
# As Keelson's are. The default, RSA, is slower to make.
encryptionAlgorithm: ECDSA-P256
dns: {disabled: true}
proxy: {disabled: true}
{{- else}}
networking: {{if .Kubespray}}{podSubnet: 10.233.64.0/18, serviceSubnet: 10.233.0.0/18}{{else}}{podSubnet: 10.244.0.0/16}{{end}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
# These belong to the machine's kernel.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
{{- end}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
{{- if .Kubespray}}
clusterDNS: [10.233.0.3]
{{- end}}
{{template "kubelet.yaml"}}
