apiVersion: v1
kind: Config
current-context: local
contexts:
  - {name: local, context: {cluster: local, user: local}}
clusters:
  - name: local
    cluster:
      server: https://127.0.0.1:{{.Port}}
{{- if .ServerName}}
      tls-server-name: {{.ServerName}}
{{- end}}
      certificate-authority: /etc/kubernetes/pki/ca.crt
users:
  - name: local
    user:
      client-certificate: {{.Leaf.CertificatePath}}
      client-key: {{.Leaf.KeyPath}}
