# Handles etcd's data directory, $etcd_dir.

make_etcd_dir() {
  make_dir "$etcd_dir"
  chmod 700 "$etcd_dir"
}

# set_etcd_aside stays inside the directory, which may be a disk of its own.
set_etcd_aside() {
  systemctl stop etcd.service 2>/dev/null || true
  rm -f /run/keelson-etcd-bootstrap
  [ -d "$etcd_dir/member" ] || return 0
  mv -T -- "$etcd_dir/member" "$(mktemp -u "$etcd_dir/member.removed-$(date -u +%Y%m%dT%H%M%SZ)-XXXX")"
  sync -- "$etcd_dir"
}

scratch=$etcd_dir/keelson-restore

# holds DIRECTORY TOKEN reports whether a member in the directory comes from this restore.
holds() { [ "$(cat "$1/member/keelson-restored" 2>/dev/null)" = "$2" ]; }

# unpacked TOKEN MEMBERS
unpacked() { holds "$etcd_dir" "$1" || { holds "$scratch" "$1" && [ "$(cat "$scratch/members")" = "$2" ]; }; }

# unpack_etcd TOKEN MEMBERS SHA256 BUMP TOOL FLAG... reads the snapshot from standard input.
unpack_etcd() {
  token=$1 members=$2 sum=$3 bump=$4 tool=$5
  shift 5
  make_etcd_dir
  rm -rf -- "$scratch"
  receive "$scratch.db" 600 "$sum"
  # Clients that watched the old cluster must never see a revision that they have seen before.
  if [ "$bump" != 0 ] && "$tool" snapshot restore --help 2>&1 | grep -q -e --bump-revision; then
    set -- "$@" --bump-revision "$bump" --mark-compacted
  fi
  "$tool" snapshot restore "$scratch.db.keelson-new" --data-dir "$scratch" --initial-cluster-token "$token" --initial-cluster "$members" "$@" >&2 || {
    rm -rf -- "$scratch"
    die "etcd's own tool could not restore the snapshot"
  }
  printf '%s' "$members" >"$scratch/members"
  sync -f -- "$scratch"
  printf '%s' "$token" >"$scratch/member/keelson-restored"
  sync -f -- "$scratch"
}

# restore_etcd TOKEN puts what was unpacked in place.
restore_etcd() {
  if ! holds "$etcd_dir" "$1"; then
    holds "$scratch" "$1" || die "the data that was made ready is gone from $scratch"
    set_etcd_aside
    mv -T -- "$scratch/member" "$etcd_dir/member"
    sync -- "$etcd_dir"
  fi
  rm -rf -- "$scratch"
}
