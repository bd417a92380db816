# Prints the host's facts, one a line, and changes nothing.
# Reads $etcd_dir, $kubelet_dir, $units, $plugins, $route_protocol, $packages and $thorough.
work=/var/lib/keelson
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
has() { command -v "$1" >/dev/null 2>&1; }
encoded() { [ ! -f "$2" ] || { printf '%s ' "$1"; base64 -w0 "$2"; echo "${3:-}"; }; }

echo "arch $(uname -m)"
[ ! -r /etc/os-release ] || (. /etc/os-release; echo "os ${ID:-} ${ID_LIKE:-}")
read -r boot </proc/sys/kernel/random/boot_id && echo "boot $boot"
[ ! -s /etc/machine-id ] || { read -r id </etc/machine-id; echo "machine $id"; }
[ ! -d /run/systemd/system ] || echo systemd
if [ -e /run/systemd/container ] || systemd-detect-virt -cq 2>/dev/null; then echo container; fi
while read -r key value; do
  [ "$key" != CapBnd: ] || echo "capabilities $value"
done </proc/1/status
! grep -qs '^nameserver[[:space:]]*127\.0\.0\.53' /etc/resolv.conf || echo resolved
[ ! -e /sys/fs/selinux/enforce ] || echo selinux

for dir in /etc /usr/local/lib /usr/lib /lib; do
  unit=$dir/systemd/system/containerd.service
  if [ -f "$unit" ] && has containerd && ! grep -q 'Written by Keelson' "$unit"; then
    echo "containerd $(containerd --version)"
    break
  fi
done
encoded containerd-config /etc/containerd/config.toml
! has runc || echo runc
for dir in /usr/lib/cni /usr/libexec/cni /opt/cni/bin; do
  whole=yes
  for plugin in $plugins; do [ -x "$dir/$plugin" ] || whole=; done
  if [ -n "$whole" ]; then echo "cni $dir"; break; fi
done
for plugin in $plugins; do [ ! -e "/opt/cni/bin/$plugin" ] || echo "copied /opt/cni/bin/$plugin"; done
for tool in haproxy ip iptables conntrack modprobe; do ! has $tool || echo "command $tool"; done
if [ -n "$packages" ] && has dpkg-query; then
  dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | awk -v asked=" $packages " '
    $1 == "installed" { for (i = 2; i <= NF; i++) { sub(/,$/, "", $i); if (index(asked, " " $i " ")) print "package", $i } }'
elif [ -n "$packages" ] && has rpm; then
  for package in $packages; do ! rpm -q --quiet --whatprovides "$package" || echo "package $package"; done
fi

if has ip; then
  # Those of the interface with the default route come first.
  ip -4 -o address show scope global | awk -v main="$(ip -4 route show default | awk '{ for (i = 1; i < NF; i++) if ($i == "dev") { print $(i + 1); exit } }')" '
    $2 == main { print "address", $4; next }
    { rest = rest "address " $4 "\n" }
    END { printf "%s", rest }'
  # Only where the live routes differ from their file, since each Node has one to every other.
  ip -4 route show proto "$route_protocol" | awk -v table=/etc/keelson/routes '
    { live[$1] = $3 }
    END {
      while ((getline <table) > 0) if (live[$1] == $2) delete live[$1]; else print "missing-route", $1
      for (range in live) if (live[range] != "") print "stray-route", range, live[range]
    }'
else
  for address in $(hostname -I 2>/dev/null); do echo "address $address"; done
fi

encoded marker /etc/keelson/marker.json
encoded marker $work/marker.json
for trace in /etc/kubernetes/kubelet.conf /etc/kubernetes/admin.conf /etc/kubernetes/ssl/kube-node.pem /etc/kubernetes/manifests/kube-apiserver.yaml \
  /var/lib/rancher/k3s/agent /var/lib/rancher/rke2/agent /var/lib/k0s/kubelet.conf /var/snap/microk8s/current; do
  [ ! -e $trace ] || echo "foreign $trace, from another installer"
done
if [ ! -d $work/components ]; then
  for unit in etcd kubelet kube-apiserver; do
    ! systemctl is-active -q $unit.service 2>/dev/null || echo "foreign a running $unit.service that Keelson did not install"
  done
fi

[ ! -d "$etcd_dir/member/wal" ] || echo etcd-data
encoded cpu-policy "$kubelet_dir/cpu_manager_state"
encoded memory-policy "$kubelet_dir/memory_manager_state"
# Binaries are given one time of modification when their checksum has been verified; a write moves it.
[ ! -d /opt/keelson/bin ] || find /opt/keelson/bin -type f -perm -100 ! -newermt @946684800 ! -name '*.keelson-new' -printf 'binary %p\n'
for file in $work/images/*; do [ ! -f "$file" ] || echo "image ${file##*/}"; done
for file in $work/archives/*; do [ ! -f "$file" ] || echo "archive ${file##*/}"; done

set --
for stamp in $work/components/*; do
  case $stamp in *.keelson-new) continue ;; esac
  [ -f "$stamp" ] || continue
  echo "stamp ${stamp##*/}"
  while read -r kind rest; do
    printf '%s %s\n' "$kind" "$rest"
    case $kind in
    file) [ ! -f "$rest" ] || set -- "$@" "$rest" ;;
    cert) encoded certificate "$rest" " $rest" ;;
    esac
  done <"$stamp"
done
[ $# = 0 ] || sha256sum -- "$@" | sed 's/^/sum /'
# systemctl prints properties in an order of its own, so each unit's are regrouped behind its name.
[ ! -d /run/systemd/system ] || systemctl show -p Id,ActiveState,UnitFileState -- $units | awk -v RS= -F '\n' '{
  for (i = 1; i <= NF; i++) if ($i ~ /^Id=/) print "systemctl", $i
  for (i = 1; i <= NF; i++) if ($i !~ /^Id=/) print "systemctl", $i
}'
# A pass checks only new hosts, so an idle one does not pay for this.
if [ "$thorough" = true ] || { [ ! -e /etc/keelson/marker.json ] && [ ! -e $work/marker.json ]; }; then fitness; fi
echo end
