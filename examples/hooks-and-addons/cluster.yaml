# Packages and hooks prepare the hosts; add-ons fill the cluster.
apiVersion: keelson.dev/v1
kind: Cluster
name: staging
kubernetes:
  version: 1.37.3
ssh:
  user: ops

packages:
  all: [curl]
  worker:
    - {debian: nfs-common, rhel: nfs-utils}

hooks:
  - name: check-disk
    when: pre-join
    roles: [worker]
    script: hooks/check-disk.sh
    timeout: 30s
    env:
      MIN_FREE_GIB: 20
  - name: note-removal
    when: post-remove
    run: logger -t keelson "$KEELSON_HOST left $KEELSON_CLUSTER at $KEELSON_COMMIT"

addons:
  - addons/priority-classes.yaml
  - {name: team-a, path: addons/quota, prune: false}

hosts:
  - {name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane]}
  - {name: worker-1, address: 198.51.100.21, roles: [worker]}
  - {name: worker-2, address: 198.51.100.22, roles: [worker]}
