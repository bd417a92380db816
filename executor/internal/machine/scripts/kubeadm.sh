# What inherited.sh needs to know of kubeadm, and of Kubespray, which runs it. Reads $ctr, $kubelet_dir and $ports.
kubernetes=/etc/kubernetes
our_units=/usr/local/lib/systemd/system
control_plane='kube-controller-manager kube-scheduler kube-apiserver etcd'
export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
cri="$ctr --connect-timeout 10s --timeout 30s -n k8s.io"

# credentials lists kubeadm's own files in its directory of certificates, which Kubespray reaches by a link.
credentials() {
  for name in ca apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-ca front-proxy-client \
    etcd/ca etcd/server etcd/peer etcd/healthcheck-client; do
    printf '%s\n' $kubernetes/pki/$name.crt $kubernetes/pki/$name.key
  done
  printf '%s\n' $kubernetes/pki/sa.key $kubernetes/pki/sa.pub
}

# renewal_timers lists the timers that would have kubeadm write over Keelson's certificates, by a script or directly.
renewal_timers() {
  for timer in $(systemctl list-unit-files --type=timer --no-legend --plain | awk '$1 !~ /@\./ { print $1 }'); do
    service=$(systemctl show --value -p Unit -- "$timer")
    commands=$(systemctl show --value -p ExecStart -- "${service:-${timer%.timer}.service}" 2>/dev/null) || continue
    for word in $(printf '%s\n' "$commands" | grep -o '/[^ ;]*' | sort -u); do
      [ ! -f "$word" ] || [ "$(head -c 2 -- "$word" | tr -d '\000')" != '#!' ] || commands=$commands$newline$(cat -- "$word")
    done
    ! printf '%s\n' "$commands" | grep -q 'kubeadm.* certs  *renew' || echo "$timer"
  done
}

# old_services lists the units that have the names of Keelson's.
old_services() {
  echo kubelet.service
  case " $ports " in *" 2380 "*) echo etcd.service ;; esac
}

# unit_states UNIT... prints "UNIT ENABLED ACTIVE" for each that the host has.
unit_states() {
  for unit; do
    [ "$(systemctl show --value -p LoadState -- "$unit")" = not-found ] ||
      echo "$unit $(systemctl is-enabled -- "$unit" || true) $(systemctl is-active -- "$unit" || true)"
  done
}

# containers_of COMPONENT is a filter for ctr. Only a static pod has a UID without dashes.
containers_of() {
  printf 'labels."io.kubernetes.pod.namespace"==kube-system,labels."io.kubernetes.pod.uid"~="^[0-9a-f]+$",'
  printf 'labels."io.kubernetes.container.name"==%s' "$1"
}

# The kubelet reads every file in the directory, and so also a copy that someone has left there.
is_control_plane_manifest() {
  for name in $control_plane; do
    [ "${1##*/}" != $name.yaml ] || return 0
    ! grep -Eqs "^ *\"?component\"?: *\"?$name\"?,?[[:space:]]*$" "$1" || return 0
  done
  return 1
}

unpinned_images() {
  for name in $control_plane; do $cri containers list "$(containers_of $name)" | awk 'NR > 1 { print $2 }'; done | sort -u |
    grep -vxF -e "$($cri images list -q 'labels."io.cri-containerd.pinned"==pinned')" -e - || true
}

# label_images VALUE pins the old control plane's images or lets them go: the kubelet collects those that are not used.
label_images() { for image in $(noted images); do $cri images label "$image" "io.cri-containerd.pinned=$1" >/dev/null 2>&1 || true; done; }

save_old() {
  states=$(unit_states $(renewal_timers) $(old_services))
  note units "$states"
  for unit in $(old_services); do
    for dir in /etc/systemd/system /run/systemd/system $our_units; do
      for file in "$dir/$unit" "$dir/$unit".d/*.conf; do grep -qs '^# Written by Keelson' "$file" || set_aside "$file"; done
    done
  done
  for file in $kubernetes/manifests/*; do ! is_control_plane_manifest "$file" || set_aside "$file"; done
  for name in kubelet bootstrap-kubelet controller-manager scheduler; do set_aside $kubernetes/$name.conf; done
  with_lines "$(credentials)" each save_file
  note_certificates $kubernetes/pki/apiserver*.crt $kubernetes/pki/etcd/server.crt $kubernetes/pki/etcd/peer.crt \
    $kubernetes/pki/front-proxy-client.crt $kubernetes/controller-manager.conf $kubernetes/scheduler.conf \
    "$kubelet_dir/pki/kubelet-client-current.pem" /etc/ssl/etcd/ssl/member-*.pem
  grep -q '^kubelet\.service ' "$inherited/units" || return 0
  note keeps-pods ""
  # Containers outlast containerd, and cannot be seen without it.
  control start containerd.service
  note images "$(unpinned_images)"
}

# tasks_of COMPONENT lists its containers that run.
tasks_of() {
  containers=$($cri containers list -q "$(containers_of "$1")") && tasks=$($cri tasks list) || die "containerd does not answer"
  printf '%s\n' "$tasks" | awk '$3 != "STOPPED" { print $1 }' | grep -xF -e "${containers:-none}" || true
}
has_ended() { running=$(tasks_of "$1") || exit 1; [ -z "$running" ]; }

# signal_pod COMPONENT SIGNAL reports whether it had ended before.
signal_pod() {
  ! has_ended "$1" || return 0
  for id in $running; do $cri tasks kill --signal "$2" "$id" >/dev/null 2>&1 || true; done
  return 1
}

stop_pod() {
  ! signal_pod "$1" TERM || return 0
  patience=30
  if [ "$1" = kube-apiserver ]; then
    # Once it takes no requests, it would wait a minute for its clients' watches.
    (ports=6443; await 30 ports_are_free) || true
    patience=2
  fi
  await $patience has_ended "$1" || await 30 signal_pod "$1" KILL || die "the static pod $1 does not stop"
}

stop_unit() {
  systemctl stop -- "$1" 2>/dev/null || ! systemctl is-active -q -- "$1" || die "$1 does not stop"
  systemctl reset-failed -- "$1" 2>/dev/null || true
}

# A package's files stay where they are, since an upgrade would bring them back. Keelson's unit outranks a package's,
# and a drop-in gives way to one of the same name beside Keelson's unit.
shadow_drop_ins() {
  for file in /usr/lib/systemd/system/"$1".d/*.conf /lib/systemd/system/"$1".d/*.conf; do
    [ ! -e "$file" ] || shadow "$1" "${file##*/}"
  done
  [ "$1" != kubelet.service ] || shadow "$1" 10-kubeadm.conf
  publish
}
shadow() {
  put "$our_units/$1.d/$2" 644 "# Written by Keelson, to hide the drop-in that a package has under this name.
[Unit]
# The package's own unit must not start without that.
ConditionPathExists=$our_units/$1
"
}
shadows() { grep -ls '^# Written by Keelson, to hide' $our_units/kubelet.service.d/*.conf $our_units/etcd.service.d/*.conf || true; }

stop_old() {
  units=$(noted units | cut -d ' ' -f 1)
  # From here on, a boot starts nothing of the old installer's.
  for unit in $units; do
    systemctl disable -q --no-reload -- "$unit" 2>/dev/null || true
    rm -f -- /etc/systemd/system/*.wants/"$unit"
  done
  sync_boot_links
  for unit in $units; do
    case $unit in *.timer) stop_unit "$unit"; stop_unit "${unit%.timer}.service" ;; *) shadow_drop_ins "$unit" ;; esac
  done
  if [ -e "$inherited/keeps-pods" ]; then
    label_images pinned
    # Stopping the kubelet stops no pod.
    stop_unit kubelet.service
    for name in $control_plane; do stop_pod $name; done
  fi
  case $units in *etcd.service*) stop_unit etcd.service ;; esac
}

start_old() {
  with_lines "$(shadows)" each delete_durably
  label_images ""
  systemctl daemon-reload
  noted units | while read -r unit enabled active; do
    [ "$enabled" != enabled ] || systemctl enable -q --no-reload -- "$unit"
    # etcd's unit would wait for a quorum.
    case $active in active | activating | reloading) systemctl start --no-block -- "$unit" ;; esac
  done
}

# old_logs PORT quotes the unit that should have listened there, or have started the pod that does.
old_logs() {
  case $1:$(noted units) in 2379:*etcd.service* | 2380:*etcd.service*) journal etcd.service ;; *) journal kubelet.service ;; esac
}

# drop_old leaves admin.conf for kube-vip, and clients of etcd their certificates, while the host is in the cluster.
drop_old() {
  label_images ""
  # The old key to Secrets opens every earlier snapshot.
  encryption=$(sed -n 's/^ *- --encryption-provider-config=\(\/.*\)/\1/p' "$old_files$kubernetes"/manifests/* 2>/dev/null || true)
  with_lines "$encryption" delete_unless_ours $kubernetes/pki/ca.key $kubernetes/pki/front-proxy-ca.key \
    $kubernetes/pki/etcd/ca.key $kubernetes/pki/sa.key /etc/ssl/etcd/ssl/ca-key.pem
  with_lines "$(credentials; shadows)" delete_on_leaving $kubernetes/admin.conf $kubernetes/super-admin.conf \
    $kubernetes/kubelet.env $kubernetes/kubelet-config.yaml "$kubelet_dir"/pki/kubelet* "$kubelet_dir/config.yaml" \
    "$kubelet_dir/instance-config.yaml" "$kubelet_dir/kubeadm-flags.env" /etc/etcd.env \
    /etc/ssl/etcd/ssl/ca.pem /etc/ssl/etcd/ssl/member-*.pem /etc/ssl/etcd/ssl/admin-*.pem /etc/ssl/etcd/ssl/node-*.pem
}
