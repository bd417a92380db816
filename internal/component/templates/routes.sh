#!/bin/sh
# Written by Keelson. Keeps one route to the pods of each other Node.
# Usage: routes start|watch OWN-POD-RANGE
set -u
own=$2
pods={{shell .PodCIDR}}

sync_routes() {
  changes=$(ip -4 route show proto {{.Protocol}} | awk -v own="$own" -v table={{shell .Table}} '
    { live[$1] = $3 }
    END {
      while ((getline <table) > 0) {
        if ($1 == own) continue
        if (live[$1] != $2) print "route replace", $1, "via", $2, "proto {{.Protocol}}"
        delete live[$1]
      }
      for (range in live) print "route del", range, "proto {{.Protocol}}"
    }')
  [ -z "$changes" ] || echo "$changes" | ip -force -batch -
}

ensure() {
  table=$1
  shift
  iptables -w -t "$table" -C "$@" 2>/dev/null || iptables -w -t "$table" -A "$@"
}

case $1 in
start)
  set -e
  ensure nat POSTROUTING -s "$own" ! -d "$pods" -m comment --comment KEELSON-PODS -j MASQUERADE
  ensure filter FORWARD -s "$pods" -m comment --comment KEELSON-PODS -j ACCEPT
  ensure filter FORWARD -d "$pods" -m comment --comment KEELSON-PODS -j ACCEPT
  sync_routes || {
    echo "the routed network needs all Nodes on one network segment; otherwise use network.plugin: none" >&2
    exit 1
  }
  ;;
watch)
  # The kernel drops the routes of a link that goes down without a word, so
  # links and addresses are watched too. The first line covers the time before the watch.
  { echo; exec ip -4 -o monitor link address route; } | while read -r event; do
    case $event in *" veth"*) ;; *) sync_routes ;; esac
  done
  ;;
esac
