apiVersion: v1
kind: ConfigMap
metadata: {name: zones}
data: {site: "<Zürich>"}
