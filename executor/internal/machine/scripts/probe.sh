# Prints the host's facts, one a line, and changes nothing.
# Reads $etcd_dir, $kubelet_dir, $units, $tools, $modules, $plugins, $route_protocol, $packages, $thorough, $known_file and $known_containerd.
# Starting processes is most of what an idle pass costs, so it starts few.
work=/var/lib/keelson
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
has() { command -v "$1" >/dev/null 2>&1; }
# unknown MESSAGE ends the probe, since a fact that is left out counts as absent.
unknown() { printf '%s\n' "$1" >&2; exit 1; }

# text KIND PATH asks for a file's content, which one process prints at the end.
texts=
text() { [ ! -f "$2" ] || texts="$texts$1 $2
"; }

system_facts() {
  read -r arch 2>/dev/null </proc/sys/kernel/arch || arch=$(uname -m)
  echo "arch $arch"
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
    [ "$key" != CapBnd: ] || { echo "capabilities $value"; break; }
  done </proc/1/status
  [ ! -r /etc/resolv.conf ] || while read -r key value || [ -n "$key" ]; do
    case "$key $value" in "nameserver 127.0.0.53"*) echo resolved ;; esac
    key=
  done </etc/resolv.conf
  if [ -e /sys/fs/selinux/enforce ]; then
    echo selinux
    packages="$packages container-selinux"
  fi
}

software_facts() {
  for dir in /etc /usr/local/lib /usr/lib /lib; do
    unit=$dir/systemd/system/containerd.service
    [ -f "$unit" ] && has containerd || continue
    read -r title <"$unit"
    case $title in *"Written by Keelson"*) continue ;; esac
    file=$(exec stat -Lc %d:%i:%s:%Z -- "$(command -v containerd)")
    echo "containerd-file $file"
    if [ -n "$file" ] && [ "$file" = "$known_file" ]; then echo "containerd $known_containerd"; else echo "containerd $(containerd --version)"; fi
    break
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
}

# read_network TABLE reads the default routes, Keelson's routes and the addresses, of which an interface's IPv4 ones come
# first. It prints those of the interface with the default route first. It prints routes only where they differ from
# their file, since each Node has one to every other.
read_network() {
  exec awk -v table="$1" -v floating=" $vip_label" '
    $1 == "default" { for (i = 2; i < NF && main == ""; i++) if ($i == "dev") main = $(i + 1); next }
    $1 !~ /^[0-9]+:$/ { live[$1] = $3; next }
    index($0, floating) { next }
    $2 != device { device = $2; beside = "-" }
    $3 == "inet6" {
      details = substr($0, index($0, $4) + length($4) + 1)
      sub(/valid_lft.*/, "", details)
      print "address6", $4, beside, (device == main ? "main " : "") details
      next
    }
    {
      split($4, parts, "/"); beside = beside "," parts[1]
      file = "/sys/class/net/" device "/mtu"
      if ((getline mtu <file) > 0) print "mtu", mtu, $4
      close(file)
      if (device == main) print "address", $4; else others = others "address " $4 "\n"
    }
    END {
      printf "%s", others
      while ((getline <table) > 0) if (live[$1] == $2) delete live[$1]; else print "missing-route", $1
      for (range in live) if (live[range] != "") print "stray-route", range, live[range]
    }'
}

network_facts() {
  if ! has ip; then
    # These cannot be told apart. Once a join has brought ip, the next probe says more.
    addresses=$(hostname -I 2>/dev/null) || unknown "its addresses cannot be read; install iproute2"
    for address in $addresses; do
      case $address in *:*) echo "address6 $address - main" ;; *) echo "address $address" ;; esac
    done
    return 0
  fi
  listed=$(printf '%s\n' "route show default" "route show proto $route_protocol" "address show scope global" | ip -o -batch -) &&
    printf '%s\n' "$listed" | read_network /etc/keelson/routes || unknown "its addresses and routes cannot be read; try \`ip address\` there"
}

owner_facts() {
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
}

live_facts() {
  pod_faults
  for log in "$etcd_dir"/member/wal/*.wal; do [ ! -e "$log" ] || { echo etcd-data; break; }; done
  text cpu-policy "$kubelet_dir/cpu_manager_state"
  text memory-policy "$kubelet_dir/memory_manager_state"
  # Binaries are given one time of modification when their checksum has been verified; a write moves it.
  [ ! -d /opt/keelson/bin ] || find -H /opt/keelson/bin -type f -perm -100 ! -newermt @946684800 ! -name '*.keelson-new' -printf 'binary %p\n'
  imported_images
  kernel_settings
  pod_tunnels
  pod_ipv6
  pod_rules
  reboot_required
  floating_facts
  for file in $work/archives/*; do [ ! -f "$file" ] || echo "archive ${file##*/}"; done
  for file in /var/lib/etcd-snapshots/*/*.db; do [ ! -f "$file" ] || echo "snapshot ${file#/var/lib/etcd-snapshots/}"; done
}

# component_facts also prints the texts that were asked for.
component_facts() {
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
  [ $# = 0 ] || find -L "$@" -maxdepth 0 -perm /077 -printf 'exposed %p\n'
  # A marker or a unit that went unreported would be taken for one that is not there.
  { [ $# = 0 ] || exec sha256sum -- "$@"; } | texts=$texts awk '{ print "sum", $0 } END {
    count = split(ENVIRON["texts"], asked, "\n")
    RS = "\001"
    for (i = 1; i < count; i++) {
      space = index(asked[i], " ")
      path = substr(asked[i], space + 1)
      content = ""
      while ((more = (getline part <path)) > 0) content = content part
      # A pass replaces a certificate that it cannot read.
      if (more < 0 && asked[i] !~ /^certificate /) { print path " cannot be read; check its disk" | "cat >&2"; exit 1 }
      close(path)
      gsub(/%/, "%25", content); gsub(/ /, "%20", content); gsub(/\n/, "%0A", content)
      print substr(asked[i], 1, space) content, path
    }
  }' || exit
}

unit_facts() {
  [ -d /run/systemd/system ] || return 0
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
  for link in /etc/systemd/system/*.wants/* /etc/systemd/system/*.requires/*; do
    case " $units " in *" ${link##*/} "*) [ ! -L "$link" ] || echo "unit ${link##*/} enabled" ;; esac
  done
  for unit in $units; do
    for file in /etc/systemd/system/"$unit" /run/systemd/system/"$unit"; do [ ! -e "$file" ] || [ -s "$file" ] || echo "unit $unit masked"; done
  done
}

all_facts() {
  system_facts
  software_facts
  network_facts
  owner_facts
  live_facts
  component_facts
  unit_facts
  # A pass checks only new hosts, so an idle one does not pay for this.
  if [ "$thorough" = true ] || { [ ! -e /etc/keelson/marker.json ] && [ ! -e $work/marker.json ]; }; then fitness; fi
  return 0
}

# Each line that was printed by itself would be a packet.
facts=$(all_facts) || exit
printf '%s\n' "$facts"
echo end
