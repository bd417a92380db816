# run_hook SECONDS TEXT prints the end of the hook's output, and ends with its status. Reads $environment.
run_hook() {
  # /tmp may forbid programs.
  scratch=$(mktemp -d /var/lib/keelson-hook.XXXXXX)
  unfinished=
  # Only a hook that succeeds may leave something running. The rest ends while this script still has
  # the host's lock, so that it never runs beside the hook's next copy.
  trap 'trap "" TERM PIPE; rm -rf "$scratch"; [ -z "$unfinished" ] || end_processes "$keelson_run" 30 $unfinished' EXIT
  printf '%s' "$2" >"$scratch/hook" || full "$scratch/hook"
  chmod 700 "$scratch/hook"
  status=0
  # The output goes to a file, so that what a hook leaves running does not hold the session open.
  (
    # The hook's variables are set last, so that they cannot change what runs it.
    set -- "$(command -v timeout)" -k 10 "$1" "$scratch/hook"
    cd / && eval "$environment" && exec "$@"
  ) </dev/null >"$scratch/output" 2>&1 9<&- &
  unfinished=$!
  # Unlike a command in the foreground, this gives way to a signal at once.
  wait $unfinished 2>/dev/null || status=$?
  [ $status != 0 ] || unfinished=
  tail -c 16384 "$scratch/output"
  exit $status
}
