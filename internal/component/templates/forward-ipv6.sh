#!/bin/sh
# Written by Keelson. Turns on IPv6 forwarding, without costing the host its own address and default route.
set -eu
conf=/proc/sys/net/ipv6/conf
[ "$(cat $conf/all/forwarding)" != 1 ] || exit 0
# With forwarding on, the kernel heeds router advertisements only where accept_ra is 2, and drops the routes that it
# has learnt elsewhere. So this cannot be a line in sysctl.d. A link to pods must not be raised: they could advertise.
for device in $conf/*; do
  case ${device##*/} in all | default | lo | keelson* | veth* | cali* | cilium* | lxc* | cni* | flannel*) continue ;; esac
  [ "$(cat "$device/accept_ra" "$device/forwarding" 2>/dev/null | tr -d '\n')" != 10 ] || echo 2 >"$device/accept_ra"
done
echo 1 >$conf/all/forwarding
