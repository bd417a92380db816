#!/bin/sh
# Written by Keelson. A member that starts again without its data has forgotten
# its votes, so it may start on an empty folder only once, when it is added.
set -eu
data={{shell .DataDir}}
bootstrap={{shell .Bootstrap}}
# With a folder but no log in it, etcd would found a cluster of its own.
has_log() { set -- "$data"/member/wal/*.wal; [ -e "$1" ]; }
case $1 in
before)
  if ! has_log && [ ! -f "$bootstrap" ]; then
    echo "$data holds no etcd data; Keelson's next pass joins this host afresh" >&2
    exit 1
  fi
  ;;
after)
  while [ -f "$bootstrap" ] && kill -0 "${MAINPID:-}" 2>/dev/null; do
    if has_log; then rm -f "$bootstrap"; else sleep 0.05; fi
  done
  ;;
esac
