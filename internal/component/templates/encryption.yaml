apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
{{- range .}}
  - resources: [{{if eq .Resource "secrets"}}secrets{{else}}{{json .Resource}}{{end}}]
    providers:
{{- $last := ""}}
{{- range .Ciphers}}
{{- if eq .Provider "identity"}}
      - identity: {}
{{- else}}
{{- if ne .Provider $last}}
      - {{.Provider}}:
          keys:
{{- end}}
            - {name: {{json .Name}}, secret: {{json .Secret}}}
{{- end}}
{{- $last = .Provider}}
{{- end}}
{{- end}}
