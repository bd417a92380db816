call ceph "$LAB_POD" "$@"
