#!/bin/sh
# Written by Keelson. Keeps one route to the pods of each other Node, direct or through VXLAN.
# Usage: routes start|sync|watch|check
set -u
PATH=$PATH:/usr/sbin:/sbin
pods={{shell .PodCIDR}} table={{shell .Table}} bridge={{shell .Bridge}}
notes=/run/keelson-routes conf=/proc/sys/net/ipv4/conf results=/var/lib/cni/results
# The settings are read under the lock, or a run that had to wait for it would put old ones back.
case $1 in start | sync) mkdir -p $notes && exec 9>$notes/lock && flock 9 ;; esac
. {{shell .Settings}}
tunnels=
for port in $send $other; do [ "$port" = 0 ] || tunnels="$tunnels keelson-vx$port"; done

# A Node's MAC address follows from its IP address, so the one table is all that its peers need.
mac_of='function mac(ip, b) { split(ip, b, "."); return sprintf("02:4b:%02x:%02x:%02x:%02x", b[1], b[2], b[3], b[4]) }'

# Each function named *_changes prints the commands that would put things right, and changes nothing.

# The MAC address is given at once, since udev would replace a random one. The outer packets carry no checksum,
# which kernels before 5.7 get wrong after NAT. The gateway's address is what the host's own packets are sent from.
tunnel_changes() {
  for device in $tunnels; do
    port=${device#keelson-vx} mac=$(awk -v ip="$address" "$mac_of"' BEGIN { print mac(ip) }')
    link=$(ip -d -o link show "$device" 2>/dev/null)
    for part in " $mac " " id $vni " " local $address " " dstport $port "; do
      case $link in "" | *"$part"*) ;; *) echo "link delete $device" && link= ;; esac
    done
    [ -n "$link" ] ||
      echo "link add $device address $mac type vxlan id $vni local $address dstport $port nolearning noudpcsum"
    case $link in *" mtu $mtu "*) ;; *) echo "link set $device mtu $mtu" ;; esac
    case ${link:+$(ip -4 -o address show dev "$device")} in
    *" $gateway/32 "*) ;;
    *) echo "address replace $gateway/32 dev $device" ;;
    esac
    case $link in *,UP[,\>]*) ;; *) echo "link set $device up" ;; esac
  done
}

stale_tunnel_changes() {
  for device in /sys/class/net/keelson-vx*; do
    case "$tunnels " in *" ${device##*/} "*) ;; *) [ ! -e "$device" ] || echo "link delete ${device##*/}" ;; esac
  done
}

# peer_changes fdb|neigh reads the live entries of that kind.
peer_changes() {
  awk -v own="$own" -v table="$table" -v device="keelson-vx$send" -v kind="$1" "$mac_of"'
    { live[$1] = $3 }
    END {
      while ((getline <table) > 0) {
        if ($1 == own) continue
        key = kind == "fdb" ? mac($2) : $2; value = kind == "fdb" ? $2 : mac($2)
        if (live[key] != value) print kind, "replace", key, "dev", device, (kind == "fdb" ? "dst" : "lladdr"), value
        delete live[key]
      }
      for (key in live) print kind, "del", key, "dev", device
    }'
}
fdb_changes() { [ "$send" = 0 ] || bridge fdb show dev "keelson-vx$send" | peer_changes fdb; }
neighbour_changes() { [ "$send" = 0 ] || ip -4 neigh show dev "keelson-vx$send" nud permanent | peer_changes neigh; }

route_changes() {
  ip -4 route show proto {{.Protocol}} | awk -v own="$own" -v table="$table" -v port="$send" '
    { live[$1] = $3 ($5 ~ /^keelson-vx/ ? " dev " $5 " onlink" : "") }
    END {
      while ((getline <table) > 0) {
        if ($1 == own) continue
        via = $2 (port ? " dev keelson-vx" port " onlink" : "")
        if (live[$1] != via) print "route replace", $1, "via", via, "proto {{.Protocol}}"
        delete live[$1]
      }
      for (range in live) print "route del", range, "proto {{.Protocol}}"
    }'
}

# apply PROGRAM CHANGES
apply() {
  changes=$($2)
  [ -z "$changes" ] || echo "$changes" | $1 -force -batch -
}

uplinks() { ip -4 -o address show to "$address" | awk '{ print $2 }'; }

# forward_pods leaves the host's other interfaces alone, and forwarding as a whole to keelson-system.service.
forward_pods() {
  ! is_closed all || return 0
  for device in $bridge $tunnels $(uplinks); do ! is_closed "$device" || echo 1 >"$conf/$device/forwarding"; done
}
is_closed() { [ -e "$conf/$1" ] && { read -r value <"$conf/$1/forwarding"; [ "$value" = 0 ]; }; }

# attach_pods puts running pods back on a bridge that was deleted, with the MAC address that they know it by.
attach_pods() {
  for link in /sys/class/net/veth*; do
    veth=${link##*/}
    [ -e "$link" ] && [ ! -e "$link/master" ] && cached=$(grep -hsF "\"name\":\"$veth\"" $results/keelson-*) || continue
    mac=${cached%\"name\":\""$bridge"\"*} && mac=${mac##*\"mac\":\"}
    [ -e "/sys/class/net/$bridge" ] || ip link add "$bridge" address "${mac%%\"*}" mtu "$mtu" up type bridge
    ip address replace "$gateway/${own#*/}" dev "$bridge"
{{- if .IPv6}}
    allow_ipv6 "$bridge" && ip -6 address replace "$gateway6/${own6#*/}" dev "$bridge" nodad
{{- end}}
    ip link set "$veth" master "$bridge" && ip link set "$veth" type bridge_slave hairpin on
  done
}

is_strict() { [ "$(sort -n $conf/all/rp_filter "$conf/$1/rp_filter" | tail -n 1)" = 1 ]; }

# A strict rp_filter drops what comes by one way while the route back takes the other. In a tunnel, that is also so
# for a host's connections from before a move. The host's own interface is loose only during one.
loosen_filters() {
  for device in $tunnels; do ! is_strict "$device" || echo 2 >"$conf/$device/rp_filter"; done
  [ -n "$stage" ] || return 0
  for device in $(uplinks); do
    is_strict "$device" || continue
    cat "$conf/$device/rp_filter" >"$notes/rp_filter.$device"
    echo 2 >"$conf/$device/rp_filter"
  done
}

restore_filters() {
  [ -z "$stage" ] || return 0
  for saved in "$notes"/rp_filter.*; do
    [ -f "$saved" ] || continue
    cat "$saved" >"$conf/${saved#*/rp_filter.}/rp_filter"
    rm -f "$saved"
  done
}

# Some virtual network cards, vmxnet3 among them, get the checksums inside a tunnel wrong.
stop_offloading() {
  command -v ethtool >/dev/null || return 0
  for device in $tunnels; do
    ! ethtool -k "$device" | grep -q 'tx-checksum-ip-generic: on' ||
      ethtool -K "$device" tx-checksum-ip-generic off >/dev/null
  done
}

# fit_pods gives running pods the MTU that new ones get. The host's end is only ever raised: a pod in a virtual
# machine keeps its own MTU, and its packets would be dropped there without a word.
fit_pods() {
  [ -e "/sys/class/net/$bridge" ] && [ "$(cat $notes/mtu 2>/dev/null)" != "$mtu" ] || return 0
  # At the first start, pods that have had this MTU all along may since have chosen their own.
  if [ ! -e $notes/mtu ] && [ "$(cat "/sys/class/net/$bridge/mtu")" = "$mtu" ]; then
    echo "$mtu" >$notes/mtu
    return 0
  fi
  ip -o link show master "$bridge" | awk '$(NF - 1) == "link-netns" { sub(/@.*/, "", $2); print $2, $5, $NF }' |
    while read -r veth size namespace; do
      # A pod may end meanwhile.
      [ "$size" -ge "$mtu" ] || ip link set "$veth" mtu "$mtu" || true
      nsenter --net="/run/netns/$namespace" ip link set eth0 mtu "$mtu" || true
    done
  ip link set "$bridge" mtu "$mtu"
  echo "$mtu" >$notes/mtu
}

# A way is whole before a route takes it, and goes only when none does. sync_network says why it fails.
sync_network() {
  apply ip tunnel_changes || {
    echo "VXLAN needs the kernel's vxlan module, and a free UDP port; network.vxlan.port names another" >&2
    return 1
  }
  attach_pods
  forward_pods
  loosen_filters
  stop_offloading
  apply bridge fdb_changes && apply ip neighbour_changes || return 1
  # A move to VXLAN may be the remedy for a direct route that cannot be had.
  apply ip route_changes || [ "$send$stage" = 0opening ] || {
    [ "$send" != 0 ] ||
      echo "direct routes need all Nodes on one network segment; commit network.encapsulation: vxlan" >&2
    return 1
  }
{{- if .IPv6}}
  sync_ipv6 || return 1
{{- end}}
  apply ip stale_tunnel_changes
  restore_filters
}

# accept RULE... puts a rule before the one that refuses all the rest, if the chain has one, and otherwise at its end.
# At the chain's start it would let packets past the rules of kube-proxy and of network policies.
accept() {
  set -- "$@" -m comment --comment {{.Comment}} -j ACCEPT
  end=$(iptables -w -S FORWARD | awk -v rule="-A FORWARD $*" '
    $0 == rule { print "reached"; exit }
    /^-A FORWARD (-m comment .* )?-j (REJECT|DROP)/ && !/ -m .* -m / { print NR - 1; exit }')
  case $end in
  reached) ;;
  "") iptables -w -A FORWARD "$@" ;;
  *)
    while iptables -w -D FORWARD "$@" 2>/dev/null; do :; done
    iptables -w -I FORWARD "$end" "$@"
    ;;
  esac
}

masquerade() {
  set -- POSTROUTING -s "$own" ! -d "$pods" -m comment --comment {{.Comment}} -j MASQUERADE
  iptables -w -t nat -C "$@" 2>/dev/null || iptables -w -t nat -A "$@"
}

# map_host_ports has portmap write the rules of running pods again, which it does by itself only as a pod starts.
# What it needs is in the runtime's cache of results, which outlasts a reboot, as a pod's namespace does not.
map_host_ports() {
  for cached in $(grep -ls '"portMappings":\[{' $results/keelson-*-eth0); do
    ports=$(sed 's/.*"portMappings":\(\[[^]]*]\).*/\1/' "$cached")
    result=$(sed 's/.*"result":\({.*}\)}$/\1/' "$cached")
    namespace=${result##*\"sandbox\":\"} id=${cached##*/keelson-}
    namespace=${namespace%%\"*}
    [ -e "$namespace" ] || continue
    printf '{"cniVersion":"1.0.0","name":"keelson","runtimeConfig":{"portMappings":%s},"prevResult":%s}' "$ports" "$result" |
      CNI_COMMAND=ADD CNI_CONTAINERID=${id%-eth0} CNI_NETNS=$namespace CNI_IFNAME=eth0 CNI_PATH={{shell .CNIDir}} \
        {{shell .CNIDir}}/portmap || return
  done
}
{{with .IPv6}}
{{template "routes-ipv6.sh" .}}{{end}}
case $1 in
start)
{{- if .IPv6}}
  make_bridge && ipv6_rules || exit
{{- end}}
  masquerade && accept -s "$pods" && accept -d "$pods" && fit_pods && sync_network && map_host_ports
  ;;
sync) sync_network ;;
check)
  tunnel_changes
  stale_tunnel_changes
  fdb_changes
  neighbour_changes
  route_changes | grep -F onlink
  ;;
{{- if .IPv6}}
check-ipv6) check_ipv6 ;;
{{- end}}
watch)
  # The kernel drops the routes of a link that goes down without a word, so more than routes is watched.
  # The first line covers the time before the watch. dd takes all the events that have gathered, so that
  # a change to every route costs a few runs, and not one for each.
  {
    echo start
    ip {{if not .IPv6}}-4 {{end}}-o monitor label link address route neigh netconf |
      grep --line-buffered -E '^\[(LINK|ADDR|ROUTE|NETCONF)\]|keelson-vx' | grep --line-buffered -v ' veth'
  } | while [ -n "$(dd bs=65536 count=1 2>/dev/null)" ]; do "$0" sync; done
  ;;
esac
