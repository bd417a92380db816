# Reports what another installer runs here, and changes nothing. It starts none of the programs that it finds.
# Each line is a word, and then fields in base64. It takes renewal_timers from kubeadm.sh, which stops those.
# Reads $mount_helpers.
newline='
'
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
encode() { printf ' '; base64 | tr -d '\n'; }
fields() { for field; do printf '%s' "$field" | encode; done; }
say() { printf '%s' "$1"; shift; fields "$@"; echo; }

report_host() {
  say hostname "$(uname -n)"
  for address in $(ip -o address show scope global 2>/dev/null | awk '{ print $4 }' | grep . || hostname -I); do
    say address "${address%/*}"
  done
  if [ -e /etc/keelson/marker.json ] || [ -e /var/lib/keelson/marker.json ]; then say marked; fi
  if [ -e /etc/kubernetes/kubelet.env ] || [ -e /etc/etcd.env ]; then say trace kubespray; fi
  case $(cd /sys/fs/cgroup && { cd memory 2>/dev/null; echo kubepods*; }) in
  kubepods.slice) say cgroups systemd ;;
  kubepods) say cgroups cgroupfs ;;
  esac
  for timer in $(renewal_timers); do
    if systemctl is-enabled -q -- "$timer" || systemctl is-active -q -- "$timer"; then say timer "$timer"; fi
  done
  grep -rlsE '^[^#]*(kubeadm|k8s-certs-renew)' /etc/crontab /etc/cron.* /var/spool/cron | while read -r file; do
    say timer "$file"
  done
  grep -lsxE 'etcd|kube-apiserver|kube-controller|kube-scheduler|kubelet|kube-proxy' /proc/[0-9]*/comm |
    while IFS=/ read -r _ _ pid _; do report_process "$pid"; done
}

# report_process PID passes by workloads and users' programs that only have a component's name.
report_process() {
  pid=$1 unit= container=
  [ "/proc/$pid/ns/net" -ef /proc/1/ns/net ] && read -r name <"/proc/$pid/comm" && cgroups=$(cat "/proc/$pid/cgroup") || return 0
  [ "$name" != kube-controller ] || name=kube-controller-manager
  in_cgroups() { printf '%s\n' "$cgroups" | grep -oE "$1" | grep -m 1 .; }
  leads() { unit=$1 && [ "$(systemctl show -p MainPID --value -- "$unit" 2>/dev/null)" = "$pid" ]; }
  if leads "$name.service"; then
    form=unit
  elif in_cgroups '/user\.slice/' >/dev/null; then
    return 0
  elif in_cgroups 'kubepods.*pod[0-9a-f]{32}' >/dev/null; then
    # Only a static pod's UID is a hash, with no dashes.
    form=static-pod unit=
  elif in_cgroups kubepods >/dev/null; then
    return 0
  elif id=$(in_cgroups 'docker[-/][0-9a-f]{64}'); then
    form=container unit= container=$(timeout 20 docker inspect --format '{{json .}}' "${id#docker?}" 2>/dev/null)
  elif leads "$(in_cgroups '[^/]+\.service$')"; then
    form=unit
  else
    return 0
  fi
  printf process
  fields "$name" "$pid" "$form" "$unit"
  cat "/proc/$pid/cmdline" | encode
  cat "/proc/$pid/environ" | encode
  fields "$container"
  echo
  [ "$name:$form" != kubelet:container ] || report_kubelet_container
}

# report_kubelet_container tells what pods would miss under a kubelet on the host.
report_kubelet_container() {
  for helper in $mount_helpers; do command -v "$helper" >/dev/null || say lacks "$helper"; done
  if timeout 20 docker info --format '{{.SecurityOptions}}' 2>/dev/null | grep -q name=selinux; then say docker-selinux; fi
}

# report_hidden /proc/PID PATH... names the first files that have been written into a kubelet's container. The kubelet
# resolves a subPath itself, so without a bind the data lies there. Each PATH is one that a volume has. The rest of the
# container is searched for the data of volumes that the API no longer lists.
report_hidden() {
  cd "$1/root" || exit 1
  mounts=$1/mountinfo device=$(stat -c %d .)
  shift
  # Docker made .dockerenv with the container. RKE's entry point runs update-alternatives.
  written() { find -H "$@" -type f -newercc .dockerenv ! -path ./var/log/alternatives.log -print; }
  { for path; do
      if [ -e ".$path" ] && [ "$(stat -Lc %d ".$path")" = "$device" ]; then written ".$path" -xdev; fi
    done
    written . -xdev -regextype posix-extended -regex "\./($kubelets_own)" -prune -o
  } 2>/dev/null | unless_mounted "$mounts" | head -n 3 | while IFS= read -r file; do say hidden "${file#.}"; done
}
# unless_mounted MOUNTINFO passes each path on once, and none of a file that is bound from the host.
unless_mounted() { awk 'FILENAME == ARGV[1] { said["." $5] = 1; next } !said[$0]++' "$1" -; }
kubelets_own='\.docker|bin|dev|etc|host|lib[^/]*|proc|root/\.[^/]*|run|sbin|sys|tmp|usr|opt/(cni|rke-tools)|var/(cache|log|tmp)'
kubelets_own="$kubelets_own|var/lib/(calico|ceph|cni|cri-dockerd|docker|dockershim|dpkg|iscsi|kubelet|nfs|weave)"

# report_files PID PATH reports a file, or those in a directory, as the process sees it or else as the host has it.
report_files() {
  root=/proc/$1/root
  [ -e "$root$2" ] || root=
  for file in "$root$2" "$root${2%/}"/*; do
    [ -f "$file" ] && [ -r "$file" ] && [ "$(wc -c <"$file")" -le 1048576 ] || continue
    printf file
    fields "${file#"$root"}"
    encode <"$file"
    echo
  done
}
