#!/bin/sh
# Written by Keelson. Takes a snapshot, and prunes older ones of its kind only once it is verified.
set -eu
umask 077
mkdir -p {{shell .Dir}}
cd {{shell .Dir}}
now=$(date -u +%Y%m%dT%H%M%SZ)
pki=/etc/kubernetes/pki/etcd
ctl() {
  {{shell .Etcdctl}} --endpoints https://127.0.0.1:2379 --cacert $pki/ca.crt --cert $pki/server.crt --key $pki/server.key "$@"
}

# A power cut leaves these.
rm -f scheduled-*.new scheduled-*.new.part suspect-*.new suspect-*.new.part
# etcd may share this disk, and must not find it full.
size=$(stat -c %s -- {{shell .Database}}) || size=0
if [ $(($(stat -f -c '%a * %S' .))) -lt $((3 * size)) ]; then
  echo "$PWD has less room than three times etcd's $size bytes; free some, or lower etcd.snapshots.keep" >&2
  exit 1
fi

# A member gives a snapshot whatever its state. It lists alarms only once a quorum has agreed on all that it holds.
# The further tries outlast an election.
kind=suspect-no-quorum
for _ in 1 2 3; do
  alarms=$(ctl --command-timeout 5s alarm list) || continue
  kind=scheduled
  break
done
case $kind:$alarms in scheduled:*CORRUPT*)
  member=$(ctl endpoint status -w fields | sed -n 's/^"MemberID" : //p')
  # An alarm that names nobody may mean any member.
  if [ -z "$member" ] || printf '%s\n' "$alarms" | grep -Eq "^(memberID:($member|0) +)?alarm:CORRUPT"; then kind=suspect-corrupt; fi
esac

name=$kind-$now-{{shell .Host}}
trap 'rm -f "$name.new" "$name.new.part"' EXIT
ctl --command-timeout 30m snapshot save "$name.new"
# etcd ends a snapshot with the SHA-256 of the rest.
[ "$(head -c -32 "$name.new" | sha256sum | cut -c -64)" = "$(tail -c 32 "$name.new" | od -An -v -tx1 | tr -d ' \n')" ]
{{shell .Tool}} snapshot status "$name.new"
sync "$name.new"
mv "$name.new" "$name.db"

keep={{.Keep}}
[ $kind = scheduled ] || keep=1
# This one stays even if the clock has been set back.
printf '%s\n' $kind-[0-9]*.db | grep -vxF -- "$name.db" | sort | head -n -$((keep - 1)) | while IFS= read -r old; do
  rm -f -- "$old" "${old%.db}.json"
done
if [ $kind != scheduled ]; then
  echo "the member is not sound, so its snapshot is marked: $name" >&2
  exit 1
fi
