# Makes the host one end of a trial of the network between Nodes, until standard input ends.
# Prints "ready" or "unable REASON". Each line of input is then answered with "ok" or "no".
# Reads $port, which is 0 for direct routes; for those $own, $routes, and in a dual-stack cluster $own6 and $peers6;
# for VXLAN $device and $vni.
# It takes no lock and checks no marker, since it changes nothing that lasts.
set -u
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
export LC_ALL=C
trap 'exit 1' HUP INT TERM PIPE
prepare() { said=$(printf '%s\n' "$@" | ip -batch - 2>&1) || { echo unable "$(echo "$said" | head -n 1)"; exit 0; }; }

if [ "$port" = 0 ]; then
  # No pod has this address. The routes go with it, and it goes by itself if this script is killed.
  # IPv6 routes outlast their source address, and so expire by themselves.
  trap 'ip address del "$own/32" dev lo 2>/dev/null
    for peer in $peers6; do ip -6 route del "$peer/128" 2>/dev/null; done
    [ -z "$own6" ] || ip -6 address del "$own6/128" dev lo 2>/dev/null' EXIT
  # Before Linux 5.14, the bridge makes it a broadcast address, which nothing uses and which would not answer.
  ip route del table local broadcast "$own" 2>/dev/null
  # A deprecated address is the source of nothing else.
  [ -z "$own6" ] || prepare "address replace $own6/128 dev lo nodad noprefixroute valid_lft 120 preferred_lft 0"
  prepare "address replace $own/32 dev lo scope host valid_lft 120 preferred_lft 120" "$routes"
else
  # This device sends nothing, and notes whom it hears. It shares the port with the cluster's own.
  trap 'ip link delete "$device" 2>/dev/null' EXIT
  prepare "link add $device type vxlan id $vni dstport $port learning noudpcsum" "link set $device up"
fi
echo ready

# reach ADDRESS takes a refusal for an answer, since that too has come back with the addresses of pods.
reach() {
  said=$(timeout 1 bash -c 'exec 3<>"/dev/tcp/$0/1"' "$1" 2>&1) || case $said in *refused*) ;; *) false ;; esac
}
send() { bash -c 'echo "$2" | base64 -d >"/dev/udp/$0/$1"' "$1" "$port" "$2"; }
# heard MAC leaves a packet the time to cross the world.
heard() { timeout 0.7 sh -c 'until bridge fdb show dev "$0" | grep -q "^$1 "; do sleep 0.05; done' "$device" "$1"; }

while read -r trial subject more; do
  if "$trial" "$subject" "$more" </dev/null >/dev/null 2>&1; then echo ok; else echo no; fi
done
