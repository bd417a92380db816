apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: network}
---
apiVersion: v1
kind: Namespace
metadata: {name: network}
