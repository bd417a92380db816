# Handles etcd's data folder, $etcd_dir.

make_etcd_dir() {
  make_dir "$etcd_dir"
  chmod 700 "$etcd_dir"
}

# set_etcd_aside stays inside the folder, which may be a disk of its own.
set_etcd_aside() {
  systemctl stop etcd.service 2>/dev/null || true
  rm -f /run/keelson-etcd-bootstrap
  [ -d "$etcd_dir/member" ] || return 0
  mv -T -- "$etcd_dir/member" "$(mktemp -u "$etcd_dir/member.removed-$(date -u +%Y%m%dT%H%M%SZ)-XXXX")"
  sync -- "$etcd_dir"
}

restored() { [ "$(cat "$etcd_dir/member/keelson-restored" 2>/dev/null)" = "$1" ]; }

# restore_etcd TOKEN SHA256 TOOL FLAG... reads the snapshot from standard input.
restore_etcd() {
  token=$1 sum=$2 tool=$3
  shift 3
  scratch=$etcd_dir/keelson-restore
  make_etcd_dir
  rm -rf -- "$scratch"
  receive "$scratch.db" 600 "$sum"
  # Clients that watched the old cluster must never see a revision that they have seen before.
  if "$tool" snapshot restore --help 2>&1 | grep -q -e --bump-revision; then set -- "$@" --bump-revision 1000000000 --mark-compacted; fi
  "$tool" snapshot restore "$scratch.db.keelson-new" --data-dir "$scratch" --initial-cluster-token "$token" "$@" >&2 || {
    rm -rf -- "$scratch"
    die "etcd's own tool could not restore the snapshot"
  }
  printf '%s' "$token" >"$scratch/member/keelson-restored"
  sync -f -- "$scratch"
  set_etcd_aside
  mv -T -- "$scratch/member" "$etcd_dir/member"
  sync -- "$etcd_dir"
  rm -rf -- "$scratch"
}
