# Tries the network from inside a pod, with the host's tools. A trial that fails prints a word.
# Reads $pid, $pods_dir, $name, $port and $size.
in_pod() { nsenter -t "$pid" -n "$@"; }

# within SECONDS TRIAL SUBJECT tries until it works or the time is up. A packet that is sent before its rule or route
# exists is lost, so the first tries are short. Only one of full length counts as a failure.
within() {
  deadline=$(($(date +%s) + $1))
  for patience in 0.2 0.4; do
    if "$2" "$3" >/dev/null 2>&1 </dev/null; then echo ok; return; fi
  done
  patience=1.5
  until fault=$("$2" "$3" 2>/dev/null </dev/null); do
    [ -e "/proc/$pid/ns/net" ] || fault="its pod has ended" deadline=0
    [ "$(date +%s)" -lt $deadline ] || { echo "$fault"; return; }
    sleep 0.1
  done
  echo ok
}

runs() { [ -e "$pods_dir/$name.json" ] && [ -e "/proc/$pid/ns/net" ] || { echo ended; return 1; }; }

# reach ADDRESS sends more than any packet holds, and wants as much back.
reach() {
  answer=$(in_pod timeout $patience bash -c 'exec 3<>"/dev/tcp/$0/$1" || exit; echo connected
    printf "GET / HTTP/1.0\r\nPadding: %0*d\r\n\r\n" "$2" 0 >&3; wc -c <&3' "$1" "$port" "$size" || true)
  set -- $answer
  [ $# != 0 ] || { echo unreachable; return 1; }
  [ "${2:-0}" -ge "$size" ] || { echo too-large; return 1; }
}

# service ADDRESS/PORT
service() { in_pod timeout $patience bash -c 'exec 3<>"/dev/tcp/$0"' "$1" || { echo no-service; return 1; }; }

# name NAME asks the servers that the kubelet gave the pod, in a mount namespace that ends with the question.
name() {
  in_pod timeout $patience unshare -m sh -c 'resolvers=$(cat "/proc/$1/root/etc/resolv.conf") && mount -t tmpfs tmpfs /tmp &&
    printf "%s\n" "$resolvers" >/tmp/resolv.conf && mount --bind /tmp/resolv.conf /etc/resolv.conf &&
    RES_OPTIONS="timeout:1 attempts:1" exec getent -s dns ahostsv4 "$0"' "$1" "$pid" >/dev/null || { echo no-name; return 1; }
}
