# The API server gets two files from this commit, and restarts when one changes.
apiVersion: keelson.dev/v1
kind: Cluster
name: audited
kubernetes:
  version: 1.37.3
ssh:
  user: ops

components:
  kube-apiserver:
    extraArgs:
      audit-policy-file: /etc/kubernetes/audit-policy.yaml
      audit-log-path: /var/log/kubernetes/audit.log
      audit-log-maxage: 30
      audit-log-maxsize: 100
      audit-log-maxbackup: 10
      authentication-config: /etc/kubernetes/authentication.yaml
    files:
      - {path: /etc/kubernetes/audit-policy.yaml, source: files/audit-policy.yaml}
      - {path: /etc/kubernetes/authentication.yaml, source: files/authentication.yaml}

addons:
  - files/oidc-viewers.yaml

hosts:
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: worker-1, address: 198.51.100.21, roles: [worker]}
