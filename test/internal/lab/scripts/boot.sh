# A host's first process: shields the real machine's kernel, then becomes systemd.
set -eu
mkdir /run/lab

# pin FILE VALUE makes a file in /proc show a value, whatever the machine's is.
pin() {
	[ -e "$1" ] || return 0
	copy=/run/lab/${1##*/}
	echo "$2" >"$copy"
	mount --bind -o ro "$copy" "$1"
}

# The kubelet insists on these six.
pin /proc/sys/vm/overcommit_memory 1
pin /proc/sys/vm/panic_on_oom 0
pin /proc/sys/kernel/panic 10
pin /proc/sys/kernel/panic_on_oops 1
pin /proc/sys/kernel/keys/root_maxkeys 1000000
pin /proc/sys/kernel/keys/root_maxbytes 25000000

pin /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
pin /proc/swaps "$(head -n 1 /proc/swaps)"

mount --make-rshared /
exec /sbin/init
