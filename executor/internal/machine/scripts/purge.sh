# Deletes the data that etcd.sh has moved aside in $etcd_dir, and never a member's own. Needs clean.sh.

# labelled DIRECTORY reports whether it is known whose data that is.
labelled() {
  for label in "$1"/keelson-cluster-*; do [ ! -e "$label" ] || return 0; done
  return 1
}

# label_etcd_data CLUSTER keeps a later cluster on this machine from deleting what this one leaves.
label_etcd_data() {
  for data in "$etcd_dir"/member.removed-*; do
    # An empty file needs next to no space, and a disk that has none must still be cleaned.
    [ ! -d "$data" ] || labelled "$data" || { true >"$data/keelson-cluster-$1" && sync -- "$data"; } || true
  done
}

# purge CLUSTER SNAPSHOTS
purge() {
  shared=
  if grep -qsF "\"clusterID\":\"$1\"" /etc/keelson/marker.json $work/marker.json; then
    [ ! -e "$stamps/etcd" ] || die "the machine runs etcd again, so its data stays"
  elif marked; then
    # What has no label may be the other cluster's.
    shared=yes
  fi
  for data in "$etcd_dir"/member.removed-* "$etcd_dir"/keelson-restore*; do
    [ -e "$data" ] || continue
    if [ -e "$data/keelson-cluster-$1" ] || { [ -z "$shared" ] && ! labelled "$data"; }; then
      refuse_mounts "$data"
      # The label goes last, so that a deletion that is cut short goes on.
      find "$data" -xdev -mindepth 1 ! -name "keelson-cluster-$1" -delete
      delete_tree "$data"
    fi
  done
  delete_tree "$2"
  # It stays if another cluster's are in it, or if it is a disk of its own.
  rmdir -- "${2%/*}" 2>/dev/null || true
  # The state is about to forget the data, so a power cut must not bring it back.
  for folder in "$etcd_dir" "${2%/*}" /var/lib; do [ ! -d "$folder" ] || sync -f -- "$folder"; done
}
