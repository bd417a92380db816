# IPv6 takes the same ways. In VXLAN it travels between the same IPv4 addresses, to the same MAC addresses.
pods6={{shell .Pods}} services6={{shell .Services}} table6={{shell .Table}} conf6=/proc/sys/net/ipv6/conf

# A link-local next hop is on the link by its nature. Only the static neighbour entry ever answers for it.
hop_of='function hop(ip, b) { split(ip, b, "."); return sprintf("fe80::4b:%x:%x", b[1] * 256 + b[2], b[3] * 256 + b[4]) }'

# Keelson's own devices have addresses that nobody else can have, so none waits for duplicate address detection.
allow_ipv6() {
  for key in accept_dad accept_ra disable_ipv6; do
    [ "$(cat "$conf6/$1/$key")" = 0 ] || echo 0 >"$conf6/$1/$key" || return 1
  done
}

# The CNI plugin would make the bridge too, but its first pod could not reach the gateway for two seconds.
make_bridge() {
  [ -e "/sys/class/net/$bridge" ] || ip link add "$bridge" mtu "$mtu" type bridge || [ -e "/sys/class/net/$bridge" ] &&
    allow_ipv6 "$bridge"
}

ipv6_rules() (
  iptables() { ip6tables "$@"; }
  own=$own6 pods=$pods6
  masquerade && accept -s "$pods" && accept -d "$pods"
)

ipv6_tunnel_changes() {
  for device in $tunnels; do
    case $(ip -6 -o address show dev "$device" 2>/dev/null) in
    *" $gateway6/128 "*) ;;
    *) echo "address replace $gateway6/128 dev $device nodad noprefixroute" ;;
    esac
  done
}

ipv6_neighbour_changes() {
  [ "$send" != 0 ] || return 0
  ip -6 neigh show dev "keelson-vx$send" nud permanent |
    awk -v own="$own6" -v table="$table6" -v device="keelson-vx$send" "$mac_of $hop_of"'
    { live[$1] = $3 }
    END {
      while ((getline <table) > 0) {
        if ($1 == own) continue
        if (live[hop($3)] != mac($3)) print "neigh replace", hop($3), "dev", device, "lladdr", mac($3)
        delete live[hop($3)]
      }
      for (key in live) print "neigh del", key, "dev", device
    }'
}

# Many hosts have no default route for IPv6, and the kernel wants one to a Service before kube-proxy's rules see the
# packet. Its metric lets any other route to the Services win.
ipv6_route_changes() {
  uplink=${address6:+$(ip -6 -o address show to "$address6" | awk '{ print $2; exit }')}
  ip -6 route show proto {{.Protocol}} |
    awk -v own="$own6" -v table="$table6" -v port="$send" -v services="$services6" -v uplink="$uplink" "$hop_of"'
    function want(range, way, more) {
      if (live[range] != way) print "route replace", range, way, "proto {{.Protocol}}" more
      delete live[range]
    }
    { live[$1] = $2 " " $3 ($5 ~ /^keelson-vx/ ? " dev " $5 : "") }
    END {
      while ((getline <table) > 0) if ($1 != own) want($1, port ? "via " hop($3) " dev keelson-vx" port : "via " $2)
      if (uplink != "") want(services, "dev " uplink, " metric 4096")
      for (range in live) print "route del", range, "proto {{.Protocol}}"
    }'
}

sync_ipv6() {
  {{shell .Forward}} || return 1
  for device in $tunnels; do allow_ipv6 "$device" || return 1; done
  apply "ip -6" ipv6_tunnel_changes && apply "ip -6" ipv6_neighbour_changes || return 1
  apply "ip -6" ipv6_route_changes || [ "$send$stage" = 0opening ] || {
    [ "$send" != 0 ] ||
      echo "direct routes need all Nodes' IPv6 addresses on one segment; commit network.encapsulation: vxlan" >&2
    return 1
  }
}

check_ipv6() {
  ipv6_tunnel_changes
  ipv6_neighbour_changes
  [ "$send$stage" = 0opening ] || ipv6_route_changes
}
