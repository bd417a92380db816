# What inherited.sh needs to know of RKE 1. Reads $ctr, $etcd_dir and $kubelet_dir.
#
# RKE's containers stay as they are until the end, stopped and with no restart policy. Docker goes on running, with
# whatever else it runs. Pods cannot move between it and containerd, so each direction removes them.
PATH=$PATH:/snap/bin
export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
cri="$ctr --connect-timeout 10s -n k8s.io"
# In the order in which they start.
rke_containers='service-sidekick etcd etcd-rolling-snapshots kube-apiserver kube-controller-manager kube-scheduler
  nginx-proxy kubelet kube-proxy'

ask_docker() { timeout 120 docker "$@"; }
docker_answers() { ask_docker version >/dev/null 2>&1; }
# A restart of containerd may have restarted Docker too.
require_docker() { await 60 docker_answers || die "Docker does not answer, and RKE's components are its containers; start it"; }
describe() { format=$1; shift; [ $# = 0 ] || ask_docker container inspect --format "$format" "$@"; }
docker_pods() { ask_docker ps -aq --no-trunc --filter label=io.kubernetes.pod.uid; }

existing() {
  names=$(ask_docker ps -a --format '{{.Names}}') || die "Docker does not list its containers"
  for name in $rke_containers; do printf '%s\n' "$names" | grep -xF "$name" || true; done
}

# RKE's containers choose their own kind of iptables. Rules of the other kind would outlast them, and win.
require_same_iptables() {
  has_hint() { "$1" -t mangle 2>/dev/null | grep -q KUBE-IPTABLES-HINT; }
  ! has_hint iptables-save || return 0
  for kind in nft legacy; do
    ! has_hint iptables-$kind-save ||
      die "RKE's rules are in iptables-$kind, which is not this host's iptables; choose it with update-alternatives, and reboot"
  done
}

# images_to_copy prints the IDs of the images that the host's pods use, and then of those that no registry has given.
images_to_copy() {
  own=$(describe '{{.Image}}' $(existing))
  { describe '{{.Image}}' $(docker_pods) 2>/dev/null || true
    ask_docker images --no-trunc --digests --format '{{.ID}} {{.Digest}}' | awk '$2 == "<none>" { print $1 }'
  } | awk '!seen[$0]++' | grep -vxF -e "${own:-none}" -e "$(noted images)" || true
}

# copy_images hands containerd what it may be unable to pull. What it lacks in the end, it pulls as a new Node does.
copy_images() {
  copy_until=$(($(date +%s) + 240))
  for id in $(images_to_copy); do
    [ "$(date +%s)" -lt $copy_until ] || break
    set -- $(ask_docker image inspect --format '{{.Size}}{{range .RepoTags}} {{.}}{{end}}' "$id" || true)
    [ $# -gt 1 ] || continue
    # containerd keeps an image packed and unpacked, and the kubelet evicts pods once less than 15% of the disk is free.
    df -Pk /var/lib/containerd | awk -v bytes="$1" 'NR == 2 { left = $4 - bytes / 512; least = $2 * 0.15
      exit (left < 1048576 || $4 >= least && left < least) }' || continue
    shift
    timeout 240 docker save "$@" | timeout 240 $cri images import - >/dev/null || true
  done
}

save_old() {
  require_docker
  if [ ! -e "$inherited/containers" ]; then
    require_same_iptables
    all=$(existing)
    [ -n "$all" ] || die "Docker has none of RKE's containers"
    states=$(describe '{{.Name}} {{or .HostConfig.RestartPolicy.Name "no"}} {{.State.Running}}' $all)
    note containers "$(printf '%s\n' "$states" | cut -c 2-)"
  fi
  config=$(describe '{{range .Mounts}}{{if eq .Destination "/etc/kubernetes"}}{{.Source}}{{end}}{{end}}' kubelet) || config=
  note config "${config:-/etc/kubernetes}"
  note_certificates "$(noted config)"/ssl/kube-*.pem
  [ ! -d "$etcd_dir/member" ] || note etcd-owner "$(stat -c %u:%g -- "$etcd_dir/member")"
  # RKE's kubelet has its FlexVolume drivers where Keelson's has, whose withdrawal deletes them.
  [ ! -d "$kubelet_dir/volumeplugins" ] || with_lines "$(find "$kubelet_dir/volumeplugins" ! -type d)" each save_file
  if known=$($cri images list -q 2>/dev/null); then
    note images "none$newline$known"
    copy_images
  fi
}

# forget_sandboxes does what the network plugin would have done for each pod, and only once no pod is left. An old
# rule for a host port would come before the new pod's, and an address would be lost for good.
forget_sandboxes() {
  networks=$(grep -LsE 'podman|nerdctl' /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist | xargs -r -d '\n' cat 2>/dev/null |
    grep -oE '"name" *: *"[A-Za-z0-9][-A-Za-z0-9_.]*"' | cut -d '"' -f 4) || true
  for network in $networks; do
    rm -f -- "/var/lib/cni/networks/$network"/[0-9a-f]*
    chains=$({ iptables-save -t nat; ip6tables-save -t nat; } 2>/dev/null | grep -F "name: \\\"$network\\\" id:" |
      grep -oE 'CNI-([DS]N-)?[0-9a-f]{16,}' | sort -u | paste -sd '|')
    [ -z "$chains" ] || drop_rules "$chains"
  done
  # The next kubelet may have another cgroup driver, and would count these against the Node's pods.
  systemctl stop kubepods.slice 2>/dev/null || true
  find /sys/fs/cgroup/kubepods /sys/fs/cgroup/*/kubepods -depth -type d -exec rmdir -- {} + 2>/dev/null || true
}

stop_container() {
  noted containers | grep -q "^$1 " || return 0
  ask_docker stop -t "$2" "$1" >/dev/null || die "RKE's container $1 does not stop"
}

stop_old() {
  # From here on, a boot starts nothing of RKE's.
  ask_docker update --restart no $(noted containers | cut -d ' ' -f 1) >/dev/null
  stop_container kubelet 5
  stop_container kube-proxy 5
  pods=$(docker_pods)
  if [ -n "$pods" ]; then
    ask_docker stop -t 20 $pods >/dev/null || true
    ask_docker rm -fv $pods >/dev/null || true
    pods=$(docker_pods)
    [ -z "$pods" ] || die "Docker does not let go of these containers of pods:" $pods
  fi
  forget_sandboxes
  for name in nginx-proxy etcd-rolling-snapshots; do stop_container $name 1; done
  for name in kube-scheduler kube-controller-manager; do stop_container $name 10; done
  # It would wait a minute for its clients' watches.
  stop_container kube-apiserver 5
  stop_container etcd 30
}

start_old() {
  [ -e "$inherited/containers" ] || return 0
  require_docker
  if [ -e "$inherited/images" ]; then
    copied=$($cri images list -q 2>/dev/null | grep -vxF -e "$(noted images | grep .)" || true)
    [ -z "$copied" ] || $cri images delete $copied >/dev/null 2>&1 || true
  fi
  pods=$(docker_pods)
  [ -n "$pods" ] || forget_sandboxes
  # Keelson's etcd has written as another user.
  [ ! -e "$inherited/etcd-owner" ] || chown -hR -- "$(noted etcd-owner)" "$etcd_dir/"
  noted containers | while read -r name policy running; do
    ask_docker update --restart "$policy" "$name" >/dev/null ||
      die "RKE's container $name is gone; \`rke up\` makes it again, once every other host has been given back"
    [ "$running" != true ] || ask_docker start "$name" >/dev/null || die "RKE's container $name does not start"
  done
}

old_logs() { for name in $(noted containers | awk '$3 == "true" { print $1 }'); do ask_docker logs --tail 3 "$name" 2>&1 | sed "s/^/$name: /"; done; }

# drop_old leaves Docker, the images of pods, and RKE's snapshots of etcd. It also leaves the kubelet's container:
# pods may have kept data anywhere in that, and nothing tells all of it from the kubelet's own files.
drop_old() {
  # Its owner may have removed Docker by now.
  if has docker; then
    require_docker
    all=$(existing)
    all=$(printf '%s\n' "$all" | grep -vx kubelet) || true
    images=$(describe '{{.Config.Image}}' $all | sort -u)
    [ -z "$all" ] || ask_docker rm -fv $all >/dev/null
    [ -z "$images" ] || ask_docker rmi $images >/dev/null 2>&1 || true
  fi
  config=$(noted config)
  delete_unless_ours "$config"/ssl/kube-*.pem "$config"/ssl/kubecfg-kube-*.yaml "$config/ssl/encryption.yaml" \
    "$config"/.tmp/kube*.pem "$config"/.tmp/kubecfg-*.yaml "$config"/*.rkestate "$config/kube-api-authn-webhook.yaml"
  [ ! -d /var/lib/rancher/rke/log ] || find /var/lib/rancher/rke/log -xtype l -delete
  # Keelson's kubelet reads RKE's logins for registries too.
  delete_on_leaving "$kubelet_dir/config.json" "$kubelet_dir"/pki/kubelet* "$config/admission.yaml" "$config/audit-policy.yaml"
}
