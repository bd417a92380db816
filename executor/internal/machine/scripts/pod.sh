# Has the kubelet run a static pod until standard input ends, and prints one line about it:
# "pod IPV4 [IPV6]", "host-network", "skip REASON", "stopped ERROR", or none, with the cause on standard error.
# Each line of input is then a trial of pod_network.sh, which is answered with "ok" or its fault.
# Reads $pods_dir, $kubelet_dir, $name, $uid, $manifest, $host_manifest, $kubelet_config, $kubelet_unit,
# $tolerance, $early, $ctr, $dual_stack, $port and $size.
# It takes no lock and checks no marker, since it changes nothing that lasts.
set -eu
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
die() { printf '%s\n' "$*" >&2; exit 1; }
skip() { echo "skip $*"; exit 0; }
kubelet_stopped() {
  echo stopped "$(journalctl -q -o cat -n 100 -u kubelet.service | grep '^[EF][0-9]' | tail -n 1 | sed 's/^[^]]*] //')"
  exit 0
}
export CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
ctr="$ctr --connect-timeout 2s --timeout 10s -n k8s.io"
is_sandbox='labels."io.cri-containerd.kind"==sandbox'

[ -n "$pods_dir" ] || skip "its kubelet's staticPodPath is empty"
# Keelson sends nothing before the first line, so input that can be read has ended.
! $early || bash -c 'until [ -d "$0" ]; do read -r -t 0.05; [ $? -gt 128 ] || exit 1; done' "$pods_dir"
if [ ! -d "$pods_dir" ]; then
  systemctl is-active -q kubelet.service || kubelet_stopped
  skip "its kubelet reads no static pods from $pods_dir yet"
fi
# A power cut leaves the file behind where the directory is on a disk.
set -- "$pods_dir"/keelson-proof-*
[ ! -e "$1" ] || find "$pods_dir" -maxdepth 1 -name 'keelson-proof-*' -mmin +15 -delete

# On a full Node, the kubelet would evict a workload to make room for a static pod.
# Its limits are read here, where they may not be the commit's yet. A flag outranks the configuration.
max_pods=0 pods_per_core=0 IFS='
'
for limit in $(grep -ohsE '(^  "(maxPods|podsPerCore)": |--(max-pods|pods-per-core)=)[0-9]+' "$kubelet_config" "$kubelet_unit" || true); do
  case $limit in *max*) max_pods=${limit##*[ =]} ;; *) pods_per_core=${limit##*[ =]} ;; esac
done
unset IFS
[ "$max_pods" != 0 ] || max_pods=110
[ "$pods_per_core" = 0 ] || [ $((pods_per_core * $(nproc))) -ge "$max_pods" ] || max_pods=$((pods_per_core * $(nproc)))
# The kubelet has a directory for each pod. An early pod that fails is started again, so it need not ask containerd.
set -- "$kubelet_dir"/pods/* "$pods_dir"/keelson-proof-*
if ! $early || [ $(($# + 2)) -gt "$max_pods" ]; then
  sandboxes=$($ctr containers list -q "$is_sandbox") || die "containerd does not answer"
  set -- $sandboxes "$pods_dir"/keelson-proof-*
fi
# Sandboxes of pods that have ended take no room.
[ $(($# + 2)) -le "$max_pods" ] ||
  set -- $($ctr tasks list | awk '$3 == "RUNNING" { print $1 }' | grep -xF -e "$sandboxes" || true) "$pods_dir"/keelson-proof-*
[ $(($# + 2)) -le "$max_pods" ] || skip "it has no room for another pod"

networked=
for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do [ ! -f "$file" ] || networked=yes; done
[ -n "$networked" ] || [ -z "$host_manifest" ] || manifest=$host_manifest

scratch=$(mktemp -d /run/keelson-proof.XXXXXX)
end_pod() {
  if [ -s "$scratch/pid" ] && read -r server <"$scratch/pid"; then kill "$server" 2>/dev/null || true; fi
  rm -rf -- "$pods_dir/$name.json" "$pods_dir/.$name" "$scratch"
}
trap end_pod EXIT
trap 'exit 1' HUP INT TERM PIPE
read_clock
began=$now
printf '%s' "$manifest" >"$pods_dir/.$name"
mv -- "$pods_dir/.$name" "$pods_dir/$name.json"

# A sandbox's process starts once its network is up. Asking containerd for it would cost more than starting it does.
sandbox_runs() {
  [ -d "$kubelet_dir/pods/$uid" ] || return 1
  for file in $(grep -ls -- "pod$uid" /proc/[0-9]*/cgroup); do
    pid=${file#/proc/} pid=${pid%/cgroup}
    # The runtime's own processes are root's, until they have entered the pod.
    ! grep -qs '^Uid:.[1-9]' "/proc/$pid/status" || return 0
  done
  return 1
}
round=0 failing_since= pause=0.04
# A kubelet that is only starting takes seconds, and needs the processor more than this does. So this starts no process.
if $early; then
  pause=0.3
  bash -c 'until [ -d "$0" ] || [ ! -e "$1" ]; do read -r -t 0.05; [ $? -gt 128 ] || exit 1; done' \
    "$kubelet_dir/pods/$uid" "$pods_dir/$name.json"
fi
while sleep $pause && ! sandbox_runs; do
  # systemd empties the directory when the kubelet ends.
  [ -e "$pods_dir/$name.json" ] || kubelet_stopped
  round=$((round + 1))
  [ $((round % 20)) = 0 ] || continue
  read_clock
  failure=$(journalctl -q -o cat -u kubelet.service --since "-$((now - began + 1))s" | grep -F -- "$name" |
    grep 'Error syncing pod' | grep -v ErrImageNeverPull | tail -n 1)
  [ -n "$failure" ] || continue
  failing_since=${failing_since:-$now}
  [ $((now - failing_since)) -lt "$tolerance" ] ||
    die "$(printf '%s\n' "$failure" | sed 's/.*desc = //; s/.* err="//; s/" pod=.*//; s/\\\\*"/"/g')"
done

if [ "$manifest" = "$host_manifest" ]; then
  echo host-network
else
  address=$(address_in -4) address6=
  ! $dual_stack || address6=$(address_in -6)
  # HAProxy with no backend answers every request with this page.
  printf 'HTTP/1.0 503 Proof\r\nContent-Length: %s\r\n\r\n%*s' "$size" "$size" '' >"$scratch/page"
  printf '%s\n' global ' maxconn 64' ' nbthread 1' 'frontend proof' ' mode http' ' timeout client 5s' " bind :$port" " errorfile 503 $scratch/page" >"$scratch/cfg"
  [ -z "$address6" ] || echo " bind :::$port v6only" >>"$scratch/cfg"
  # This returns once it listens. On a slow host, a peer would otherwise use up its time before.
  in_pod haproxy -D -p "$scratch/pid" -f "$scratch/cfg" </dev/null >/dev/null 2>&1 ||
    die "HAProxy does not start in the pod's network"
  echo "pod $address $address6"
fi
while read -r limit trial subject; do within "$limit" "$trial" "$subject"; done
