#!/bin/sh
# Written by Keelson. A member that starts again without its data has forgotten
# its votes, so it may start on an empty folder only once, when it is added.
set -eu
data={{shell .DataDir}}
bootstrap={{shell .Bootstrap}}
case $1 in
before)
  if [ ! -d "$data/member/wal" ] && [ ! -f "$bootstrap" ]; then
    echo "$data holds no etcd data; Keelson's next pass joins this host afresh" >&2
    exit 1
  fi
  ;;
after)
  while [ -f "$bootstrap" ] && kill -0 "${MAINPID:-}" 2>/dev/null; do
    if [ -d "$data/member/wal" ]; then rm -f "$bootstrap"; else sleep 0.05; fi
  done
  ;;
esac
