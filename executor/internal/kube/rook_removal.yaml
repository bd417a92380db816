# The pod that `rook ceph osd remove` needs. Its image and arguments are filled in.
spec:
  template:
    spec:
      serviceAccountName: rook-ceph-purge-osd
      restartPolicy: Never
      volumes:
        - {name: etc, emptyDir: {}}
        - {name: config, emptyDir: {}}
        - {name: admin-key, secret: {secretName: rook-ceph-mon, items: [{key: ceph-secret, path: secret.keyring}]}}
      containers:
        - name: remove
          volumeMounts:
            - {name: etc, mountPath: /etc/ceph}
            - {name: config, mountPath: /var/lib/rook}
            - {name: admin-key, mountPath: /var/lib/rook-ceph-mon, readOnly: true}
          env:
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: ROOK_CONFIG_DIR, value: /var/lib/rook}
            - {name: ROOK_CEPH_CONFIG_OVERRIDE, value: /etc/rook/config/override.conf}
            - {name: ROOK_MON_ENDPOINTS, valueFrom: {configMapKeyRef: {name: rook-ceph-mon-endpoints, key: data}}}
            - {name: ROOK_FSID, valueFrom: {secretKeyRef: {name: rook-ceph-mon, key: fsid}}}
            - {name: ROOK_CEPH_USERNAME, valueFrom: {secretKeyRef: {name: rook-ceph-mon, key: ceph-username}}}
