# The first rule that matches a request decides what is logged.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    nonResourceURLs: ["/healthz*", "/livez*", "/readyz*"]
  - level: None
    resources:
      - {group: coordination.k8s.io, resources: [leases]}
  - level: Request
    verbs: [create, update, patch, delete]
    resources:
      - {group: rbac.authorization.k8s.io}
  # No other bodies, which keeps Secrets and tokens out of the log.
  - level: Metadata
