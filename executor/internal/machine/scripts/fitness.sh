# Defines fitness, which prints what the preflight checks need, and changes nothing.
# Reads $etcd_dir, $kubelet_dir, $containerd_dir, $binary_dir, $bridge and $route_protocol.
fitness() {
  echo fitness
  awk '$1 == "MemTotal:" { printf "memory %.0f\n", $2 * 1024 }' /proc/meminfo
  for limit in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    [ ! -r $limit ] || echo "memory $(cat $limit)"
  done
  if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
    echo "cgroups 2 $(cat /sys/fs/cgroup/cgroup.controllers)"
  else
    awk '$3 == "cgroup" { gsub(/,/, " ", $4); all = all " " $4 } END { print "cgroups 1" all }' /proc/mounts
  fi
  for folder in "$binary_dir" "$etcd_dir" "$kubelet_dir" "$containerd_dir"; do
    nearest=$folder
    while [ -n "$nearest" ] && [ ! -d "$nearest" ]; do nearest=${nearest%/*}; done
    printf 'disk %s %s %s\n' "$(stat -c %d -- "$nearest/")" "$(stat -f -c '%S %b %f %a' -- "$nearest/")" "$folder"
  done
  ! has ss || ss -ltnp | sed 's/^/listener /'
  ! has ip || ip -4 -o route show | grep -v -e " proto $route_protocol " -e " dev $bridge " | sed 's/^/other-route /'
  echo "clock $(date +%s)"
}
