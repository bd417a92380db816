#!/bin/sh
# Written by Keelson. Runs at every boot, and before each start of the kubelet.
set -eu
{{- if .Node}}
{{- if not .Container}}
for module in {{.Modules}}; do
  [ -d "/sys/module/$module" ] || modprobe "$module"
done
{{- if not .KeepsSwap}}
swapoff -a
{{- end}}
{{- end}}
echo 1 >/proc/sys/net/ipv4/ip_forward
# A container has this only where its machine has loaded br_netfilter.
if [ -e /proc/sys/net/bridge/bridge-nf-call-iptables ]; then
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
{{- if .ForwardIPv6}}
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-ip6tables
{{- end}}
fi
{{- with .ForwardIPv6}}
{{shell .}}
{{- end}}
{{- end}}
{{- with .Sysctls}}
{{template "sysctls.sh" .}}
{{- end}}
