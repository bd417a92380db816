# Defines fitness, which prints what the preflight checks need, and changes nothing.
# Reads $etcd_dir, $kubelet_dir, $containerd_dir, $binary_dir, $cni_dir, $plugins, $bridge and $route_protocol.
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
  for folder in "$binary_dir" "$cni_dir" "$etcd_dir" "$kubelet_dir" "$containerd_dir"; do
    nearest=$folder
    while [ -n "$nearest" ] && [ ! -d "$nearest" ]; do nearest=${nearest%/*}; done
    printf 'disk %s %s %s\n' "$(stat -c %d -- "$nearest/")" "$(stat -f -c '%S %b %f %a' -- "$nearest/")" "$folder"
    options=$(findmnt -no VFS-OPTIONS -T "$nearest/" 2>/dev/null | tail -n 1)
    printf 'mount %s %s %s\n' "$(stat -f -c '%c %d' -- "$nearest/")" "${options:-unknown}" "$folder"
  done
  for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do
    [ ! -f "$file" ] || echo "cni-config $file"
  done
  for plugin in $plugins; do
    [ ! -x "$cni_dir/$plugin" ] || reads_our_network "$cni_dir/$plugin" || echo "old-plugin $cni_dir/$plugin"
  done
  resolvers=/etc/resolv.conf
  ! grep -qs '^nameserver[[:space:]]*127\.0\.0\.53' $resolvers || resolvers=/run/systemd/resolve/resolv.conf
  [ ! -r $resolvers ] || awk '$1 == "nameserver" { print "nameserver", $2; found = 1 } END { if (!found) print "no-nameserver" }' $resolvers
  ! systemctl is-active -q firewalld.service 2>/dev/null || echo firewall firewalld
  ! has ufw || ! grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf || echo firewall ufw
  [ ! -L /etc/containerd/config.toml ] || echo "containerd-link $(readlink /etc/containerd/config.toml)"
  containerd_imports
  ! has ss || ss -ltnp | sed 's/^/listener /'
  ! has ip || ip -4 -o route show | grep -v -e " proto $route_protocol " -e " dev $bridge " | sed 's/^/other-route /'
  ! has ip || ip -4 -o route show table all type unicast scope link |
    awk '/ table / || $1 == "default" { print "other-segment", ($1 == "default" ? "0.0.0.0/0" : $1 ~ /\// ? $1 : $1 "/32") }'
  if has ip && [ -d /proc/sys/net/ipv6 ]; then
    ip -6 -o route show | grep -v -e " proto $route_protocol " -e " dev $bridge " -e ^fe80:: | sed 's/^/other-route /'
    ip -6 -o route show table all type unicast |
      awk '(/ table / || $1 == "default") && !/ via / { print "other-segment", ($1 == "default" ? "::/0" : $1 ~ /\// ? $1 : $1 "/128") }'
  fi
  echo "clock $(date +%s)"
}

# reads_our_network PLUGIN fails only for a plugin that lists its versions, and not the one that Keelson writes.
reads_our_network() {
  case $(echo '{"cniVersion":"1.0.0"}' | CNI_COMMAND=VERSION timeout 5 "$1" 2>/dev/null) in
  *supportedVersions*'"1.0.0"'*) ;;
  *supportedVersions*) return 1 ;;
  esac
}

containerd_imports() {
  [ -f /etc/containerd/config.toml ] || return 0
  awk '/^[ \t]*imports[ \t]*=/ { listing = 1 }
    listing {
      sub(/#.*/, "")
      while (match($0, /"[^"]*"|\047[^\047]*\047/)) { print substr($0, RSTART + 1, RLENGTH - 2); $0 = substr($0, RSTART + RLENGTH) }
      if (index($0, "]")) exit
    }' /etc/containerd/config.toml | while IFS= read -r pattern; do
    case $pattern in /*) ;; *) pattern=/etc/containerd/$pattern ;; esac
    IFS=
    for file in $pattern; do
      [ ! -f "$file" ] || [ "$file" -ef /etc/containerd/config.toml ] || echo "containerd-import $(base64 -w 0 <"$file") $file"
    done
  done
}
