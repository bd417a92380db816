# Tries the network from inside a pod, with the host's tools. Each function fails with a word on standard error.
# Reads $pid, $port and $size.
set -eu
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
in_pod() { nsenter -t "$pid" -n "$@"; }

# within SECONDS FUNCTION ARGUMENT tries until it works or the time is up.
within() {
  deadline=$(($(date +%s) + $1))
  until fault=$("$2" "$3" 2>/dev/null); do
    [ -e "/proc/$pid/ns/net" ] || fault="its pod has ended" deadline=0
    [ "$(date +%s)" -lt $deadline ] || { echo "$fault" >&2; exit 1; }
    sleep 0.1
  done
}

# reach ADDRESS sends more than any packet holds, and wants as much back.
reach() {
  answer=$(in_pod timeout 1.5 bash -c 'exec 3<>"/dev/tcp/$0/$1" || exit; echo connected
    printf "GET / HTTP/1.0\r\nPadding: %0*d\r\n\r\n" "$2" 0 >&3; wc -c <&3' "$1" "$port" "$size" || true)
  set -- $answer
  [ $# != 0 ] || { echo unreachable; return 1; }
  [ "${2:-0}" -ge "$size" ] || { echo too-large; return 1; }
}

service() { in_pod timeout 1 bash -c 'exec 3<>"/dev/tcp/$0/443"' "$1" || { echo no-service; return 1; }; }

# name NAME asks the servers that the kubelet gave the pod, in a mount namespace that ends with the question.
name() {
  in_pod unshare -m sh -c 'resolvers=$(cat "/proc/$1/root/etc/resolv.conf") && mount -t tmpfs tmpfs /tmp &&
    printf "%s\n" "$resolvers" >/tmp/resolv.conf && mount --bind /tmp/resolv.conf /etc/resolv.conf &&
    RES_OPTIONS="timeout:1 attempts:1" exec getent -s dns ahostsv4 "$0"' "$1" "$pid" >/dev/null || { echo no-name; return 1; }
}
