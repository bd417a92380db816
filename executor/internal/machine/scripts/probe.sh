# Prints the host's facts, one a line, and changes nothing.
# Reads $etcd_dir, $kubelet_dir, $units, $tools, $modules, $plugins, $route_protocol, $packages, $thorough, $known_file and $known_containerd.
# Starting processes is most of what an idle pass costs, so it starts few.
work=/var/lib/keelson
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
has() { command -v "$1" >/dev/null 2>&1; }

# text KIND PATH asks for a file's content, which one process prints at the end.
texts=
text() { [ ! -f "$2" ] || texts="$texts$1 $2
"; }

echo "arch $(uname -m)"
[ ! -r /etc/os-release ] || (. /etc/os-release; echo "os ${ID:-} ${ID_LIKE:-}")
read -r boot </proc/sys/kernel/random/boot_id && echo "boot $boot"
[ ! -s /etc/machine-id ] || { read -r id </etc/machine-id; echo "machine $id"; }
[ ! -d /run/systemd/system ] || echo systemd
if [ -e /run/systemd/container ] || systemd-detect-virt -cq 2>/dev/null; then
  echo container
elif has modprobe; then
  for module in $modules; do
    [ -d "/sys/module/$module" ] || modprobe -nq "$module" || echo "missing-module $module $(uname -r)"
  done
fi
while read -r key value; do
  [ "$key" != CapBnd: ] || echo "capabilities $value"
done </proc/1/status
! grep -qs '^nameserver[[:space:]]*127\.0\.0\.53' /etc/resolv.conf || echo resolved
if [ -e /sys/fs/selinux/enforce ]; then
  echo selinux
  packages="$packages container-selinux"
fi

for dir in /etc /usr/local/lib /usr/lib /lib; do
  unit=$dir/systemd/system/containerd.service
  if [ -f "$unit" ] && has containerd && ! grep -q 'Written by Keelson' "$unit"; then
    file=$(stat -Lc %d:%i:%s:%Z -- "$(command -v containerd)")
    echo "containerd-file $file"
    if [ -n "$file" ] && [ "$file" = "$known_file" ]; then echo "containerd $known_containerd"; else echo "containerd $(containerd --version)"; fi
    break
  fi
done
text containerd-config /etc/containerd/config.toml
text containerd-merged /etc/keelson/containerd-merged.toml
! has runc || echo runc
for dir in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
  whole=yes
  for plugin in $plugins; do [ -x "$dir/$plugin" ] || whole=; done
  [ -n "$whole" ] || continue
  # Once Keelson has chosen, its own copy tells that the host's did not fit.
  if [ -f $work/components/containerd ]; then [ ! -d /opt/keelson/bin/cni-plugins ] || break; else reads_our_network "$dir/bridge" || continue; fi
  echo "cni $dir"
  break
done
for plugin in $plugins; do [ ! -e "/opt/cni/bin/$plugin" ] || echo "copied /opt/cni/bin/$plugin"; done
for tool in $tools; do ! has $tool || echo "command $tool"; done
if [ -n "$packages" ] && has dpkg-query; then
  dpkg-query -W -f '${db:Status-Status} ${Package} ${Package}=${Version} ${Package}:${Architecture} ${Package}:${Architecture}=${Version} ${Provides}\n' |
    awk -v asked=" $packages " '
    $1 == "installed" { for (i = 2; i <= NF; i++) { sub(/,$/, "", $i); if (index(asked, " " $i " ")) print "package", $i } }'
elif [ -n "$packages" ] && has rpm; then
  for package in $packages; do ! has_rpm "$package" || echo "package $package"; done
fi

if has ip; then
  # Those of the interface with the default route come first.
  main=$(ip -4 route show default)
  main=${main#* dev }
  # An interface's IPv4 addresses come before its IPv6 ones.
  ip -o address show scope global | {
    others= last=
    while read -r _ device family address details; do
      case $details in *" $vip_label"*) continue ;; esac
      [ "$device" = "$last" ] || last=$device beside=-
      if [ "$family" = inet6 ]; then
        [ "$device" != "${main%%[[:space:]]*}" ] || details="main $details"
        echo "address6 $address $beside ${details%%valid_lft*}"
        continue
      fi
      beside=$beside,${address%/*}
      ! read -r mtu 2>/dev/null <"/sys/class/net/$device/mtu" || echo "mtu $mtu $address"
      if [ "$device" = "${main%%[[:space:]]*}" ]; then echo "address $address"; else others="$others $address"; fi
    done
    for address in $others; do echo "address $address"; done
  }
  # Only where the live routes differ from their file, since each Node has one to every other.
  ip -4 route show proto "$route_protocol" | awk -v table=/etc/keelson/routes '
    { live[$1] = $3 }
    END {
      while ((getline <table) > 0) if (live[$1] == $2) delete live[$1]; else print "missing-route", $1
      for (range in live) if (live[range] != "") print "stray-route", range, live[range]
    }'
else
  # These cannot be told apart. Once a join has brought ip, the next probe says more.
  for address in $(hostname -I 2>/dev/null); do
    case $address in *:*) echo "address6 $address - main" ;; *) echo "address $address" ;; esac
  done
fi

text marker /etc/keelson/marker.json
text marker $work/marker.json
text epoch $work/epoch
[ ! -f $work/inherited/installer ] || { read -r installer <$work/inherited/installer; echo "saved $installer"; }
[ ! -e $work/inherited/down ] || echo taken-down
for trace in /etc/kubernetes/kubelet.conf /etc/kubernetes/admin.conf /etc/kubernetes/ssl/kube-node.pem /etc/kubernetes/manifests/kube-apiserver.yaml \
  /var/lib/rancher/k3s/agent /var/lib/rancher/rke2/agent /var/lib/k0s/kubelet.conf /var/snap/microk8s/current; do
  [ ! -e $trace ] || echo "foreign $trace, from another installer"
done
if [ ! -d $work/components ]; then
  for file in /etc/systemd/system/etcd.service /etc/systemd/system/kube-apiserver.service /etc/systemd/system/kubelet.service \
    /etc/systemd/system/kubelet.service.d/10-kubeadm.conf /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf; do
    [ ! -s $file ] || echo "foreign $file, which would override Keelson's unit"
  done
fi

for log in "$etcd_dir"/member/wal/*.wal; do [ ! -e "$log" ] || { echo etcd-data; break; }; done
text cpu-policy "$kubelet_dir/cpu_manager_state"
text memory-policy "$kubelet_dir/memory_manager_state"
# Binaries are given one time of modification when their checksum has been verified; a write moves it.
[ ! -d /opt/keelson/bin ] || find /opt/keelson/bin -type f -perm -100 ! -newermt @946684800 ! -name '*.keelson-new' -printf 'binary %p\n'
imported_images
kernel_settings
pod_tunnels
pod_ipv6
pod_rules
reboot_required
floating_facts
for file in $work/archives/*; do [ ! -f "$file" ] || echo "archive ${file##*/}"; done
for file in /var/lib/etcd-snapshots/*/*.db; do [ ! -f "$file" ] || echo "snapshot ${file#/var/lib/etcd-snapshots/}"; done

set --
for stamp in $work/components/*; do
  case $stamp in *.keelson-new) continue ;; esac
  [ -f "$stamp" ] || continue
  echo "stamp ${stamp##*/}"
  while read -r kind rest; do
    printf '%s %s\n' "$kind" "$rest"
    case $kind in
    file) [ ! -f "$rest" ] || set -- "$@" "$rest" ;;
    cert) text certificate "$rest" ;;
    esac
  done <"$stamp"
done
[ $# = 0 ] || sha256sum -- "$@" | sed 's/^/sum /'
[ $# = 0 ] || find -L "$@" -maxdepth 0 -perm /077 -printf 'exposed %p\n'
# A marker or a unit that went unreported would be taken for one that is not there.
texts=$texts awk 'BEGIN {
  count = split(ENVIRON["texts"], asked, "\n")
  RS = "\001"
  for (i = 1; i < count; i++) {
    space = index(asked[i], " ")
    path = substr(asked[i], space + 1)
    content = ""
    while ((getline part <path) > 0) content = content part
    close(path)
    gsub(/%/, "%25", content); gsub(/ /, "%20", content); gsub(/\n/, "%0A", content)
    print substr(asked[i], 1, space) content, path
  }
}' || exit

if [ -d /run/systemd/system ]; then
  # `systemctl show` would load each unit, and fetch all of its properties.
  loaded=$(systemctl list-units --all --full --plain --no-legend --no-pager -- $units) || exit
  printf '%s\n' "$loaded" | while read -r unit _ state _; do
    [ -z "$unit" ] || echo "unit $unit $state"
    case $unit:$state in etcd.service:active | kubelet.service:active | kube-apiserver.service:active)
      [ -d $work/components ] || echo "foreign a running $unit that Keelson did not install" ;;
    etcd.service:activating | etcd.service:failed)
      # raft panics so when the leader remembers entries that this member has confirmed, and no longer has.
      ! journalctl -q -o cat -n 200 _SYSTEMD_INVOCATION_ID="$(systemctl show -p InvocationID --value etcd.service)" 2>/dev/null |
        grep -q 'is out of range .lastIndex' || echo etcd-lost-log ;;
    esac
  done
  for unit in $units; do
    for link in /etc/systemd/system/*.wants/"$unit" /etc/systemd/system/*.requires/"$unit"; do [ ! -L "$link" ] || echo "unit $unit enabled"; done
    for file in /etc/systemd/system/"$unit" /run/systemd/system/"$unit"; do [ ! -e "$file" ] || [ -s "$file" ] || echo "unit $unit masked"; done
  done
fi
# A pass checks only new hosts, so an idle one does not pay for this.
if [ "$thorough" = true ] || { [ ! -e /etc/keelson/marker.json ] && [ ! -e $work/marker.json ]; }; then fitness; fi
echo end
