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
kubernetesVersion: v{{.KubernetesVersion}}
controlPlaneEndpoint: "{{.Endpoint}}:6443"
# As Keelson's are. The default, RSA, is slower to make.
encryptionAlgorithm: ECDSA-P256
etcd: {local: {imageTag: "{{.EtcdVersion}}"}}
dns: {disabled: true}
proxy: {disabled: true}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
failSwapOn: false
# Lab hosts see how full the machine's disk is.
evictionHard: {memory.available: 20Mi}
imageGCHighThresholdPercent: 100
