# Network plugins read the API's address here, before any Service works. The CA is the file that every pod has.
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-info, namespace: kube-public}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
      - name: ""
        cluster:
          server: {{quote .Server}}
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
