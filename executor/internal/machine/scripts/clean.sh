# Takes components off a host, and nothing that others put there.
# Reads $etcd_dir, $kubelet_dir, $ctr, $bridge and $route_protocol.

installed() { [ -f "$stamps/$1" ]; }

# to_stop NAME UNIT adds the unit to those that stop_units stops side by side, and keeps from starting at boot.
to_stop() { ! installed "$1" || stopping="$stopping $2"; }
stopping=
stop_units() {
  [ -n "$stopping" ] || return 0
  # One unit whose file is gone fails the call for all.
  systemctl disable -q --no-reload $stopping 2>/dev/null ||
    for unit in $stopping; do systemctl disable -q --no-reload "$unit" 2>/dev/null || true; done
  systemctl stop $stopping 2>/dev/null ||
    for unit in $stopping; do ! systemctl is-active -q "$unit" || die "$unit does not stop"; done
  systemctl reset-failed $stopping 2>/dev/null || true
  stopping=
}

# mounts_under DIR lists mount points below it, the deepest first.
mounts_under() {
  top=$(realpath -m -- "$1") awk '{ point = $5; gsub(/\\040/, " ", point) }
    index(point, ENVIRON["top"] "/") == 1 { print point }' /proc/self/mountinfo | sort -r
}

unmount_under() { mounts_under "$1" | while IFS= read -r point; do umount -- "$point" 2>/dev/null || true; done; }

# delete_tree never deletes through a mount, where a volume's data would be.
delete_tree() {
  refuse_mounts "$1"
  rm -rf --one-file-system -- "$1"
}
refuse_mounts() {
  left=$(mounts_under "$1" | head -n 1)
  [ -n "$left" ] || ! mountpoint -q -- "$1" || left=$1
  [ -z "$left" ] || die "$left is still mounted, so nothing in $1 was deleted; end what uses it, or unmount it"
}

# delete_pod_files DIR leaves a disk or a link that the host's owner has put there, with all but the pods' own files.
delete_pod_files() {
  if [ -d "$1" ] && { [ -L "$1" ] || mountpoint -q -- "$1"; }; then
    for entry in "$1"/*????????-????-????-????-???????????? "$1"/*_keelson-proof-*; do delete_tree "$entry"; done
    find "$1/" -mindepth 1 -maxdepth 1 -type l -name '*.log' -delete
  else
    delete_tree "$1"
  fi
}

remove_pods() {
  systemctl is-active -q containerd.service || systemctl start containerd.service 2>/dev/null || true
  containers=$($ctr -n k8s.io containers list -q 2>/dev/null || true)
  namespaces=$(for id in $containers; do $ctr -n k8s.io containers info "$id" 2>/dev/null || true; done | grep -o '/netns/cni-[0-9a-f-]*' | sort -u)
  # The CRI plugin deletes ended tasks too, so single calls may fail or hang; what counts is that none is left.
  for attempt in 1 2 3 4 5 6; do
    [ -n "$containers" ] || break
    [ $attempt != 6 ] || die "containerd does not let go of these containers:$newline$($ctr -n k8s.io tasks list)$newline$(journal containerd.service)"
    # --force finds processes by their cgroup, and can miss them; this goes to the first, which takes the rest with it.
    for id in $containers; do timeout 5 $ctr -n k8s.io tasks kill --signal KILL "$id" >/dev/null 2>&1 || true; done
    timeout $((attempt * 3)) $ctr -n k8s.io tasks delete --force $containers >/dev/null 2>&1 || true
    timeout 60 $ctr -n k8s.io containers delete $containers >/dev/null 2>&1 || true
    containers=$($ctr -n k8s.io containers list -q)
  done
  for id in $($ctr -n k8s.io sandboxes list 2>/dev/null | awk 'NR > 1 { print $1 }'); do
    $ctr -n k8s.io sandboxes remove --force "$id" >/dev/null 2>&1 || true
  done
  systemctl stop kubepods.slice 2>/dev/null || true
  for namespace in $namespaces; do
    umount "/run$namespace" 2>/dev/null || true
    rm -f "/run$namespace"
  done
  unmount_under /run/containerd/io.containerd.grpc.v1.cri/sandboxes
}

# drop_rules PATTERN deletes the chains and rules that match, and leaves the others untouched.
drop_rules() {
  for tool in iptables ip6tables; do
    has $tool-save || continue
    $tool-save 2>/dev/null | awk -v ours="$1" '
      /^\*/ { table = $0; rules = flush = chains = "" }
      /^:/ && $1 ~ ours { flush = flush "-F " substr($1, 2) "\n"; chains = chains "-X " substr($1, 2) "\n" }
      /^-A/ && $2 !~ ours && $0 ~ ours { rules = rules "-D" substr($0, 3) "\n" }
      /^COMMIT/ && rules chains != "" { printf "%s\n%s%s%sCOMMIT\n", table, rules, flush, chains }' | $tool-restore -w --noflush
  done
}

clean_kube_proxy() {
  # Its own cleanup takes a second, and is needed only for the nftables and IPVS modes.
  grep -qsE '^  "mode": "iptables",?$' /etc/kubernetes/kube-proxy.yaml ||
    for program in /opt/keelson/bin/kubernetes/*/kube-proxy; do
      [ ! -x "$program" ] || "$program" --cleanup >/dev/null 2>&1 || true
    done
  drop_rules 'KUBE-(SERVICES|EXTERNAL|NODEPORTS|POSTROUTING|FORWARD|MARK|PROXY|SVC|SVL|SEP|EXT|FW)'
}

clean_kubelet() {
  remove_pods
  for entry in pods plugins; do unmount_under "$kubelet_dir/$entry"; done
  for entry in pods plugins plugins_registry pod-resources device-plugins checkpoints volumeplugins image_manager \
    cpu_manager_state memory_manager_state dra_manager_state allocated_pods_state actuated_pods_state pod_status_manager_state; do
    delete_pod_files "$kubelet_dir/$entry"
  done
  for folder in /var/lib/kubelet/device-plugins /var/log/pods /var/log/containers; do delete_pod_files $folder; done
  rm -f /var/lib/cni/results/keelson-* /var/lib/cni/results/cni-loopback-*
  rmdir /var/lib/cni/results /var/lib/cni 2>/dev/null || true
  drop_rules KUBE-
}

clean_routes() {
  ip route flush proto "$route_protocol"
  [ ! -d /proc/sys/net/ipv6 ] || ip -6 route flush proto "$route_protocol"
  for tunnel in /sys/class/net/keelson-vx*; do [ ! -e "$tunnel" ] || ip link delete "${tunnel##*/}"; done
  for saved in /run/keelson-routes/rp_filter.*; do
    [ ! -f "$saved" ] || cat "$saved" 2>/dev/null >"/proc/sys/net/ipv4/conf/${saved#*/rp_filter.}/rp_filter" || true
  done
  [ ! -e "/sys/class/net/$bridge" ] || ip link delete "$bridge"
  drop_rules KEELSON-PODS
  # Other networks on the host share portmap's chains.
  if ! iptables-save -t nat 2>/dev/null | grep 'dnat name:' | grep -qv keelson; then drop_rules 'CNI-(HOSTPORT|DN)-'; fi
  rm -rf /run/keelson-ipam /run/keelson-routes
}

clean_containerd() {
  images=$(for file in "$work"/images/*; do [ ! -f "$file" ] || { cat "$file"; echo; }; done)
  if [ -n "$images" ]; then $ctr -n k8s.io images delete --sync $images >/dev/null 2>&1 || true; fi
  release_containerd
}

release_containerd() {
  [ ! -f $work/copies ] || xargs -r -d '\n' rm -f -- <$work/copies
  rm -rf $work/images $work/archives $work/preloaded $work/copies
  was=$(cat $work/was-containerd.service 2>/dev/null || true)
  case $was in enabled*) ;; *) systemctl disable -q --no-reload containerd.service 2>/dev/null || true ;; esac
  case $was in *" active") ;; *) systemctl stop containerd.service 2>/dev/null || true ;; esac
}

clean_etcd() {
  set_etcd_aside
  rm -rf /opt/keelson/bin/etcd
  take_back_etcd_user
}

# The data that stays is root's again, or a later account with the same number could read it.
take_back_etcd_user() {
  if [ -e $work/etcd-lent ] && [ -d "$etcd_dir" ] && getent passwd etcd >/dev/null; then
    find "$etcd_dir/" -xdev -user etcd -exec chown -h root:root -- {} +
  fi
  [ ! -e $work/made-user-etcd ] || userdel etcd 2>/dev/null || true
  rm -f $work/etcd-lent $work/made-user-etcd
}

# forget NAME deletes the component's files, and its stamp last, so that a cleanup that is cut short goes on.
forget() {
  installed "$1" || return 0
  clean_component "$1"
  release_component "$1"
}

clean_component() {
  case $1 in
  kube-proxy) clean_kube_proxy ;;
  kubelet) clean_kubelet ;;
  routes) clean_routes ;;
  containerd) clean_containerd ;;
  etcd) clean_etcd ;;
  esac
}

release_component() {
  with_lines "$(paths_of "$stamps/$1")" release_paths "$stamps/$1"
  if [ "$1" = containerd ]; then
    systemctl daemon-reload
    systemctl try-restart containerd.service 2>/dev/null || true
    rm -f $work/was-containerd.service
  fi
  rm -f /opt/keelson/bin/kubernetes/*/"$1" "$work/previous/$1" "$stamps/$1"
}

# unclaim takes the marker last.
unclaim() {
  # Any of these directories may be a disk of the host's own.
  for project in kubernetes etcd containerd runc cni-plugins; do rm -rf --one-file-system /opt/keelson/bin/$project; done
  rmdir /opt/keelson/bin /opt/keelson/libexec /opt/keelson 2>/dev/null || true
  folders=$(sort -ru $work/folders 2>/dev/null || true)
  prune() { printf '%s\n' "$folders" | while IFS= read -r folder; do [ -z "$folder" ] || rmdir -- "$folder" 2>/dev/null || true; done; }
  # What an installer before Keelson had left for as long as the host was in the cluster.
  [ ! -f $work/inherited-files ] || xargs -r -d '\n' rm -f -- <$work/inherited-files
  rm -f /etc/keelson/marker.json
  prune
  [ ! -d $work ] || (cd $work; rm -rf --one-file-system archives components copies epoch* folders images inherited-files inherited.gone original packages preloaded previous was-* ./*.keelson-new)
  sync -f /etc /var/lib
  rm -f $work/marker.json
  rmdir $work 2>/dev/null || true
  sync /var/lib
}
