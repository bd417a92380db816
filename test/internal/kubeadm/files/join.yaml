apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
{{- if .Kubespray}}
caCertPath: /etc/kubernetes/ssl/ca.crt
{{- end}}
discovery:
  file: {kubeConfigPath: /etc/discovery.yaml}
  tlsBootstrapToken: "{{.Token}}"
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  kubeletExtraArgs: [{name: node-ip, value: "{{.Address}}"}]
{{- if .Plane}}
controlPlane:
  certificateKey: "{{.CertificateKey}}"
  localAPIEndpoint: {advertiseAddress: "{{.Address}}"}
{{- end}}
