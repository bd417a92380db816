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

# accept RULE... puts a rule before the one that refuses all the rest, if the chain has one, and otherwise at its end.
# At the chain's start it would let packets past the rules of kube-proxy and of network policies.
accept() {
  set -- "$@" -m comment --comment {{.Comment}} -j ACCEPT
  end=$(iptables -w -S FORWARD | awk -v rule="-A FORWARD $*" '
    $0 == rule { print "reached"; exit }
    /^-A FORWARD -j (REJECT|DROP)/ { print NR - 1; exit }')
  case $end in
  reached) ;;
  "") iptables -w -A FORWARD "$@" ;;
  *)
    while iptables -w -D FORWARD "$@" 2>/dev/null; do :; done
    iptables -w -I FORWARD "$end" "$@"
    ;;
  esac
}

masquerade() {
  set -- POSTROUTING -s "$own" ! -d "$pods" -m comment --comment {{.Comment}} -j MASQUERADE
  iptables -w -t nat -C "$@" 2>/dev/null || iptables -w -t nat -A "$@"
}

case $1 in
start)
  set -e
  masquerade
  accept -s "$pods"
  accept -d "$pods"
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
