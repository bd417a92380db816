# start_watchdog TOKEN SECONDS ends the script that follows, with all that it starts, SECONDS after its connection.
# sshd tells a command nothing when that happens, but closes its output. So the watchdog writes a NUL every second,
# which also makes TCP notice a peer that has gone without a word.
start_watchdog() {
  watchdog_token=$1 watchdog_grace=$2
  (
    trap '' PIPE
    trap 'exec 2>/dev/null; kill -KILL $!; wait; exit' TERM
    pause() { sleep "$1" 2>/dev/null & wait $!; }
    while pause 1 && kill -0 $$ && printf '\000' >&2; do :; done
    exec 2>/dev/null
    pause "$watchdog_grace"
    # The script's end must not call off the rest.
    trap '' TERM
    end_processes "$watchdog_token" 50 $$
  ) >/dev/null &
  watchdog=$!
}

# stop_watchdog STATUS returns that status.
stop_watchdog() {
  { kill $watchdog; wait $watchdog; } 2>/dev/null
  # A script that writes to a closed output fails before the watchdog has noticed, and may leave children.
  [ "$1" = 0 ] || [ "$watchdog_grace" != 0 ] || end_processes "$watchdog_token" 50 $$
  return "$1"
}
