# Hands image archives to containerd. Reads $ctr.

# import_archive SUM leaves the names that are new in $added.
# They are pinned, so that the kubelet does not collect what no registry has.
import_archive() {
  $ctr -n k8s.io images import "$work/archives/$1" >/dev/null
  listed=$($ctr -n k8s.io images list -q)
  added=$(printf '%s\n' "$listed" | grep -vxF -e "${known:-none}" || true)
  known=$listed
  for image in $added; do
    case $image in sha256:*) ;; *) $ctr -n k8s.io images label "$image" io.cri-containerd.pinned=pinned >/dev/null ;; esac
  done
}

# import_images SUM... takes preloaded ones as they are, if this containerd has them.
import_images() {
  known=$($ctr -n k8s.io images list -q)
  for sum; do
    added=$(cat "$work/preloaded/$sum" 2>/dev/null || true)
    for image in $added; do
      case $newline$known$newline in *"$newline$image$newline"*) ;; *) added= ;; esac
    done
    [ -n "$added" ] || import_archive "$sum"
    # After a prune, only the names that were gone are new. One that is still gone was never this archive's.
    put "$work/images/$sum" 644 "$(printf '%s\n' "$(cat "$work/images/$sum" 2>/dev/null)" "$added" | grep -xF -e "${known:-none}" | sort -u)"
    # An import that is repeated finds no name new, so each is noted before the next begins.
    [ -s "$work/preloaded/$sum" ] || publish
  done
  publish
  for sum; do rm -f "$work/archives/$sum" "$work/preloaded/$sum"; done
}

# preload_images CONTAINERD ROOT SUM... imports through a containerd that ends with this script, and serves nobody else.
preload_images() {
  containerd=$1 root=$2
  shift 2
  # One that runs is somebody else's until the host is claimed.
  ! systemctl is-active -q containerd.service || return 0
  [ -n "$root" ] || root=$($containerd config dump | sed -n 's/^root = .\(.*\).$/\1/p')
  run=$(mktemp -d /run/keelson-preload.XXXXXX)
  printf '%s\n' 'version = 2' 'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]' >"$run/config.toml"
  timeout 1800 "$containerd" --config "$run/config.toml" --root "$root" --state "$run/state" --address "$run/socket" </dev/null >"$run/log" 2>&1 &
  daemon=$!
  at_exit 'kill $daemon 2>/dev/null && wait $daemon || true; rm -rf "$run"'
  tries=0
  until [ -S "$run/socket" ]; do
    tries=$((tries + 1))
    [ $tries -le 300 ] && kill -0 $daemon 2>/dev/null || die "containerd did not start. Its log ends:$newline$(tail -n 5 "$run/log")"
    sleep 0.1
  done
  ctr="$ctr --address $run/socket"
  known=$($ctr -n k8s.io images list -q)
  for sum; do
    [ ! -e "$work/preloaded/$sum" ] || continue
    import_archive "$sum"
    put "$work/preloaded/$sum" 644 "$added"
    publish
  done
}
