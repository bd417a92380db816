#!/bin/sh
# Written by Keelson. Takes a snapshot, and prunes older ones only once it is verified.
set -eu
umask 077
mkdir -p {{shell .Dir}}
cd {{shell .Dir}}
name="scheduled-$(date -u +%Y%m%dT%H%M%SZ)-"{{shell .Host}}
trap 'rm -f "$name.new" "$name.new.part"' EXIT
pki=/etc/kubernetes/pki/etcd
{{shell .Etcdctl}} --endpoints https://127.0.0.1:2379 --cacert $pki/ca.crt --cert $pki/server.crt --key $pki/server.key \
  --command-timeout 30m snapshot save "$name.new"
# etcd ends a snapshot with the SHA-256 of the rest.
[ "$(head -c -32 "$name.new" | sha256sum | cut -c -64)" = "$(tail -c 32 "$name.new" | od -An -v -tx1 | tr -d ' \n')" ]
{{shell .Tool}} snapshot status "$name.new"
sync "$name.new"
mv "$name.new" "$name.db"
printf '%s\n' scheduled-*.db | sort | head -n -{{.Keep}} | xargs -r rm -f --
