# Defines what reports the state that lives outside files, and changes nothing. Reads $work, $rule_comment, $ask_dnf,
# $containerd_dir, $known_store and $known_images.

# lost COMPONENT REASON is for a component whose restart puts it right.
lost() { [ ! -f "$work/components/$1" ] || echo "lost $1 $2"; }

kernel_settings() {
  file_sysctls
  # The rest is for Nodes.
  [ -f "$work/components/containerd" ] || return 0
  keys="net/ipv4/ip_forward net/bridge/bridge-nf-call-iptables"
  [ ! -f /opt/keelson/libexec/forward-ipv6 ] || keys="$keys net/ipv6/conf/all/forwarding net/bridge/bridge-nf-call-ip6tables"
  for key in $keys; do
    # The shell reads byte by byte, and the kernel then ends the file after the first: read fails, with the value.
    value=
    [ ! -r /proc/sys/$key ] || read -r value </proc/sys/$key
    # A container's script loads no modules.
    [ -n "$value" ] || [ "${key#net/bridge/}" = $key ] || ! grep -qs modprobe /opt/keelson/libexec/system || lost system "br_netfilter was unloaded"
    [ "$value" != 0 ] || lost system "$([ ${key##*/} != forwarding ] || printf 'IPv6 ')${key##*/} was turned off"
  done
  # The first line is a header. The script leaves swap alone where the kubelet is to run with it.
  if { read -r _ && read -r _; } 2>/dev/null </proc/swaps && grep -qs '^swapoff' /opt/keelson/libexec/system; then
    lost system "swap was turned on"
  fi
}

# file_sysctls compares each parameter with what the kernel printed when it was set, and names the first that differs.
file_sysctls() {
  [ -s /run/keelson-sysctls ] || return 0
  awk '{
    $1 = $1; path = $1; set = substr($0, length(path) + 2); $0 = ""
    found = (getline <("/proc/sys/" path)) >= 0; close("/proc/sys/" path)
    if (NF) $1 = $1
    if (found && $0 "" == set "") next
    print path, (found ? "is \"" $0 "\", not \"" set "\"" : "is gone"); exit
  }' /run/keelson-sysctls | while read -r path how; do
    name=$(printf '%s' "$path" | tr ./ /.)
    rivals=$(grep -lsE "^[[:space:]]*-?$(printf '%s' "$path" | tr /+ ..)[[:space:]]*=" /etc/sysctl.conf /etc/sysctl.d/*.conf /run/sysctl.d/*.conf \
      /usr/local/lib/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf | awk -F/ '$NF > "99-zz-keelson.conf" { printf "%s%s", comma, $0; comma = ", " }')
    lost system "the sysctl $name $how${rivals:+ (it also stands in $rivals, which sysctl --system reads later)}"
  done
}

# pod_faults names what breaks pods under a kubelet that is healthy, and only the host's owner can mend.
pod_faults() {
  [ -f "$work/components/kubelet" ] || return 0
  [ -r /etc/resolv.conf ] ||
    grep -qsE 'resolvConf|--resolv-conf' /etc/kubernetes/kubelet.yaml /usr/local/lib/systemd/system/kubelet.service ||
    echo "pod-fault no-resolv-conf"
  for file in /sys/fs/cgroup/system.slice/kubelet.service/cgroup.procs /sys/fs/cgroup/systemd/system.slice/kubelet.service/cgroup.procs; do
    [ -r $file ] && read -r pid <$file || continue
    [ "/proc/$pid/ns/mnt" -ef /proc/1/ns/mnt ] || [ ! -e "/proc/$pid/ns/mnt" ] || [ ! -e /proc/1/ns/mnt ] ||
      echo "pod-fault private-mounts"
  done
}

# dnf is slow to start, and its status is also 1 when it fails.
reboot_required() {
  if [ -e /run/reboot-required ] || [ -e /run/reboot-needed ] ||
    { [ "$ask_dnf" = true ] && has dnf && LC_ALL=C timeout 30 dnf -C needs-restarting -r 2>/dev/null | grep -q '^Reboot is required'; }; then
    echo reboot-required
  fi
}

pod_rules() {
  [ -f "$work/components/routes" ] || return 0
  pod_rules_in iptables
  [ ! -f /etc/keelson/routes6 ] || pod_rules_in ip6tables
}

# host_ports looks for the rules of each running pod that has one. The runtime's cache outlasts a reboot.
host_ports() {
  set -- /var/lib/cni/results/keelson-*-eth0
  [ -e "$1" ] || return 0
  for cached in $(grep -ls '"portMappings":\[{' "$@"); do
    [ -e "$(sed 's/.*"sandbox":"\([^"]*\)".*/\1/' "$cached")" ] || continue
    id=${cached##*/keelson-}
    case $(nat_rules PREROUTING; nat_rules CNI-HOSTPORT-DNAT) in
    *"-j CNI-HOSTPORT-DNAT"*"${id%-eth0}"*) ;;
    *) lost routes "the rules of a pod's host port are gone" ;;
    esac
  done
}

# By itself, kube-proxy notices only that a whole table was flushed. One that starts writes its rules in several steps.
service_rules() {
  for _ in 1 2 3 4 5 6 7 8; do
    case $(nat_rules PREROUTING; nat_rules KUBE-SERVICES 1) in *"-j KUBE-SERVICES"*"-A KUBE-SERVICES"*) return 0 ;; esac
    sleep 0.5
  done
  lost kube-proxy "its iptables rules for Services are gone"
}

nat_rules() { iptables -w 5 -t nat -S "$@" 2>/dev/null; }

# Each chain is listed by itself, since kube-proxy's grow with the Services.
pod_rules_in() {
  has "$1" || return 0
  nat=$($1 -w 5 -t nat -S POSTROUTING 2>/dev/null) && forward=$($1 -w 5 -S FORWARD 2>/dev/null) || return 0
  case $nat in
  *"$rule_comment"*) ;;
  *)
    lost routes "its $1 rules are gone"
    # By itself, kube-proxy would notice only after half a minute.
    case $nat in *KUBE-POSTROUTING*) ;; *) lost kube-proxy "its $1 rules are gone" ;; esac
    return 0
    ;;
  esac
  accepts_pods "$forward" || lost routes "the FORWARD chain no longer accepts pods' packets"
  [ "$1" = iptables ] || return 0
  host_ports
  case $nat in *KUBE-POSTROUTING*) [ ! -f "$work/components/kube-proxy" ] || service_rules ;; esac
}

# accepts_pods RULES looks for both of Keelson's before one that refuses all the rest, as the network's script does.
accepts_pods() {
  accepted=0 IFS='
'
  set -f
  set -- $1
  set +f
  unset IFS
  for rule; do
    case ${rule#-A FORWARD } in
    *"$rule_comment"*) accepted=$((accepted + 1)) ;;
    "-m "*" -m "*) ;;
    "-j REJECT"* | "-j DROP" | "-m comment "*" -j REJECT"* | "-m comment "*" -j DROP") break ;;
    esac
  done
  [ $accepted -ge 2 ]
}

# pod_tunnels asks the network's own script what it would put right. Direct routes need no process for it.
pod_tunnels() {
  [ -f "$work/components/routes" ] && [ -f /etc/keelson/routes.conf ] || return 0
  send=0 other=0 stage=
  while IFS='=' read -r key value; do
    case $key in send) send=$value ;; other) other=$value ;; stage) stage=$value ;; esac
  done </etc/keelson/routes.conf
  echo "transport $send $other $stage"
  set -- /sys/class/net/keelson-vx*
  [ "$send$other" != 00 ] || [ -e "$1" ] || return 0
  [ -z "$(/opt/keelson/libexec/routes check 2>/dev/null)" ] ||
    lost routes "its VXLAN device or that device's entries differ"
}

pod_ipv6() {
  [ -f "$work/components/routes" ] && [ -f /etc/keelson/routes6 ] || return 0
  [ -z "$(/opt/keelson/libexec/routes check-ipv6 2>/dev/null)" ] || lost routes "the live IPv6 routes differ"
}

# An archive counts as imported while containerd has every name that came with it, or cannot be asked.
imported_images() {
  set -- "$work"/images/*
  [ -f "$1" ] || return 0
  # ctr costs more than any other part of a probe. Its answer holds until containerd writes to its database, or restarts.
  database=$containerd_dir/io.containerd.metadata.v1.bolt/meta.db
  store=$(exec stat -L --printf '%i:%z ' -- "$database" /run/containerd/containerd.sock "$work/images" 2>/dev/null) || store=
  if [ -n "$store" ] && [ "$store" = "$known_store" ]; then
    echo "image-store $store"
    for sum in $known_images; do echo "image $sum"; done
    return 0
  fi
  ctr=ctr
  for own in /opt/keelson/bin/containerd/*/ctr; do [ ! -x "$own" ] || ctr=$own; done
  asked=
  [ ! -S /run/containerd/containerd.sock ] || ! listed=$($ctr --connect-timeout 2s --timeout 10s -n k8s.io images list -q 2>/dev/null) || asked=yes
  # containerd locks the database that it uses. One that it has left behind in a move says nothing.
  [ -z "$asked" ] || [ -z "$store" ] || flock -ns 7 7<"$database" || echo "image-store $store"
  for file; do
    whole=yes
    while [ -n "$asked" ] && { read -r name || [ -n "$name" ]; }; do
      case $name in "" | sha256:*) continue ;; esac
      case "
$listed
" in *"
$name
"*) ;; *) whole= ;; esac
    done <"$file"
    [ -z "$whole" ] || echo "image ${file##*/}"
  done
}
