# Tries the network from inside a pod, with the host's tools. A trial that fails prints a word.
# Reads $pid, $pods_dir, $name, $scratch, $port and $size.
in_pod() { nsenter -t "$pid" -n "$@"; }

# read_clock sets $now to the seconds since the boot, which no time server steps.
read_clock() { IFS=. read -r now _ </proc/uptime; }

# address_in FAMILY prints the pod's address, if it has one.
address_in() {
  in_pod ip "$1" -o address show scope global | { read -r _ _ _ prefix _ || true; echo "${prefix%/*}"; }
}

# within SECONDS TRIAL SUBJECT tries until it works or the time is up. A packet that is sent before its rule or route
# exists is lost, so the first tries are short. Only one of full length counts as a failure.
within() {
  read_clock
  deadline=$((now + $1))
  for patience in 0.2 0.4; do
    if "$2" "$3" >/dev/null 2>&1 </dev/null; then echo ok; return; fi
  done
  patience=1.5
  until fault=$("$2" "$3" 2>/dev/null </dev/null); do
    [ -e "/proc/$pid/ns/net" ] || fault="its pod has ended" deadline=0
    read_clock
    [ "$now" -lt $deadline ] || { echo "$fault"; return; }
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
  { [ -s "$scratch/resolv.conf" ] || cat "/proc/$pid/root/etc/resolv.conf" >"$scratch/resolv.conf"; } &&
    in_pod timeout $patience unshare -m sh -c 'mount --bind "$1" /etc/resolv.conf &&
      RES_OPTIONS="timeout:1 attempts:1" exec getent -s dns ahostsv4 "$0"' "$1" "$scratch/resolv.conf" >/dev/null ||
    { echo no-name; return 1; }
}
