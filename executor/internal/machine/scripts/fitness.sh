# Defines fitness, which prints what the preflight checks need, and changes nothing.
# Reads $etcd_dir, $kubelet_dir, $containerd_dir, $fixed_dirs, $cni_dir, $plugins, $modules, $units, $bridge and
# $route_protocol.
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
  disks $fixed_dirs "$etcd_dir" "$kubelet_dir" "$containerd_dir"
  disabled_modules
  unit_overrides
  for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do
    [ ! -f "$file" ] || echo "cni-config $file"
  done
  for plugin in $plugins; do
    [ ! -x "$cni_dir/$plugin" ] || reads_our_network "$cni_dir/$plugin" || echo "old-plugin $cni_dir/$plugin"
  done
  resolvers=/etc/resolv.conf
  ! grep -qs '^nameserver[[:space:]]*127\.0\.0\.53' $resolvers || resolvers=/run/systemd/resolve/resolv.conf
  [ -r $resolvers ] || { echo no-resolv-conf; resolvers=/dev/null; }
  awk '{ sub(/\r$/, "") } $1 == "nameserver" { print "nameserver", $2; found = 1 } END { if (!found) print "no-nameserver" }' $resolvers
  ! systemctl is-active -q firewalld.service 2>/dev/null || echo firewall firewalld
  ! has ufw || ! grep -qs '^ENABLED=yes' /etc/ufw/ufw.conf || echo firewall ufw
  [ ! -L /etc/containerd/config.toml ] || echo "containerd-link $(readlink /etc/containerd/config.toml)"
  containerd_imports /etc/containerd/config.toml
  containerd_reads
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

# disks DIRECTORY... describes the file system that each is on, or would be made on.
disks() {
  for folder; do
    nearest=$folder
    while [ -n "$nearest" ] && [ ! -d "$nearest" ]; do nearest=${nearest%/*}; done
    sizes=$(exec stat -f -c '%S %b %f %a/%c %d' -- "$nearest/") || continue
    # Of mounts that cover each other, the last counts.
    for options in unknown $(exec findmnt -no VFS-OPTIONS -T "$nearest/" 2>/dev/null); do :; done
    printf 'disk %s %s %s\n' "$(exec stat -c %d -- "$nearest/")" "${sizes%/*}" "$folder"
    printf 'mount %s %s %s\n' "${sizes#*/}" "$options" "$folder"
  done
}

# Hardening guides turn a module off by giving it a command that does nothing, which a dry run takes for success.
disabled_modules() {
  [ ! -e /run/systemd/container ] || return 0
  for module in $modules; do
    [ -d "/sys/module/$module" ] || ! modprobe -nv "$module" 2>/dev/null | grep -qE '^install [^ ]*(true|false) *$' ||
      echo "disabled-module $module"
  done
}

# unit_overrides prints the files that take a unit's place, or give it a command or a proxy. service.d is for all units.
unit_overrides() {
  hides_mounts='Private(Tmp|Devices|Mounts)|Protect(Home|System|ControlGroups|Kernel(Tunables|Modules|Logs))|MountFlags'
  hides_mounts="$hides_mounts|(ReadOnly|ReadWrite|Inaccessible|Bind|BindReadOnly|NoExec)Paths|TemporaryFileSystem"
  for unit in $units service; do
    for file in /etc/systemd/system/$unit /run/systemd/system/$unit; do
      [ ! -s $file ] || [ $file -ef /usr/local/lib/systemd/system/$unit ] || echo "override unit $unit $file"
    done
    names=/
    for dir in /etc /run /usr/local/lib /usr/lib; do
      for file in $dir/systemd/system/$unit.d/*.conf; do
        # Of drop-ins with one name, systemd reads only the first.
        case $names in */"${file##*/}"/*) continue ;; esac
        [ -e "$file" ] || continue
        names=$names${file##*/}/
        ! grep -qs '^[[:space:]]*ExecStart[[:space:]]*=' "$file" || echo "override command $unit $file"
        ! grep -qsE "^[[:space:]]*($hides_mounts)[[:space:]]*=[[:space:]]*(y|t|on|1|full|strict|read-only|disconnected|slave|private|[-+]*/)" "$file" ||
          echo "override mounts $unit $file"
        ! grep -qsiE "^[^#;]*(https?|all)_proxy=[\"']?[a-z0-9]" "$file" $(sed -n 's|^[[:space:]]*EnvironmentFile *= *-*/|/|p' "$file") ||
          echo "override proxy $unit $file"
      done
    done
  done
}

containerd_reads() {
  has containerd || return 0
  file=$(systemctl show -p ExecStart containerd.service 2>/dev/null | sed -nE 's#.* --?(c|config)[ =](/[^ ]*).*#\2#p')
  [ -z "$file" ] || [ "$file" = /etc/containerd/config.toml ] || [ "$file" -ef /etc/containerd/config.toml ] || echo "containerd-reads $file"
}

# containerd_imports FILE [IMPORTER...] follows imports of imports too.
containerd_imports() {
  [ -f "$1" ] && [ $# -le 3 ] || return 0
  awk '/^[ \t]*imports[ \t]*=/ { listing = 1 }
    listing {
      sub(/#.*/, "")
      while (match($0, /"[^"]*"|\047[^\047]*\047/)) { print substr($0, RSTART + 1, RLENGTH - 2); $0 = substr($0, RSTART + RLENGTH) }
      if (index($0, "]")) exit
    }' "$1" | while IFS= read -r pattern; do
    case $pattern in /*) ;; *) pattern=${1%/*}/$pattern ;; esac
    IFS=
    for file in $pattern; do
      [ -f "$file" ] || continue
      for importer; do [ ! "$file" -ef "$importer" ] || continue 2; done
      echo "containerd-import $(base64 -w 0 <"$file") $file"
      containerd_imports "$file" "$@"
    done
  done
}
