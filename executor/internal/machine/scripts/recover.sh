# Recovers etcd from the member in $etcd_dir. Builds on etcd.sh.

# recovered_position TOKEN prints where the log ended before this recovery added to it, if it has.
recovered_position() {
  for folder in "$etcd_dir" "$scratch"; do
    if holds "$folder" "$1"; then cat -- "$folder/member/keelson-recovered"; return; fi
  done
}

list_log() { [ ! -d "$etcd_dir/member/wal" ] || find "$etcd_dir/member/wal" -maxdepth 1 -name '*.wal' -printf '%f\n'; }

# recover_etcd TOKEN POSITION ETCD ETCDCTL FILE SIZE RECORDS makes a cluster of one from a copy of the member.
# RECORDS, in base64, replace all that follows the first SIZE bytes of the log's FILE.
recover_etcd() {
  ! systemctl is-active -q etcd.service || die "etcd has been started again, so its data cannot be copied"
  rm -rf -- "$scratch"
  mkdir -m 700 -- "$scratch" || full "$scratch"
  log=$scratch/member/wal/$5
  cp -a -- "$etcd_dir/member" "$scratch/member" && truncate -s "$6" -- "$log" && printf '%s' "$7" | base64 -d >>"$log" || {
    rm -rf -- "$scratch"
    full "$scratch"
  }
  (stand_alone "$3" "$4") || {
    said=$(tail -n 5 -- "$scratch/output" | cut -c -600)
    rm -rf -- "$scratch"
    die "etcd did not start on a copy of the data, which is itself unchanged. Its output ends:$newline$said"
  }
  printf '%s' "$2" >"$scratch/member/keelson-recovered"
  sync -f -- "$scratch"
  printf '%s' "$1" >"$scratch/member/keelson-restored"
  sync -f -- "$scratch"
}

# stand_alone ETCD ETCDCTL runs the copy once, until it has removed the other members. It keeps its cluster's ID,
# so that it can tell those members to stop if they come back. Only root can reach its sockets.
stand_alone() {
  cd "$scratch" || exit
  timeout --foreground -k 10 900 "$1" --data-dir . --force-new-cluster --logger zap --quota-backend-bytes -1 \
    --listen-peer-urls unix://peer:0 --listen-client-urls unix://client:0 --advertise-client-urls unix://client:0 \
    >output 2>&1 </dev/null 9<&- &
  alone=$! etcdctl=$2
  trap 'kill $alone 2>/dev/null; wait $alone || true' EXIT
  trap 'exit 1' HUP INT TERM PIPE
  ask() { "$etcdctl" --endpoints unix://client:0 "$@"; }
  # This goes through the log, so all before it has been applied, and no alarm can refuse it.
  until ask alarm list >/dev/null 2>&1; do
    kill -0 $alone 2>/dev/null || exit
    sleep 0.1
  done
  # Some releases overlook learners.
  members=$(ask member list 2>>output) || exit
  for learner in $(printf '%s\n' "$members" | sed -n 's/,.*, true$//p'); do
    ask member remove "$learner" >>output 2>&1 || exit
  done
}
