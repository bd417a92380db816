# Takes a Node from Keelson's network to another plugin's, and back.
# Reads $network, $pinned_network, $bridge, $ctr and $kubelet_dir. Needs clean.sh.
networks_dir=${network%/*}

# networks lists the CNI files in the order in which containerd would take them.
networks() { ls -1 -- "$networks_dir" | grep -E '\.(conf|conflist|json)$' | LC_ALL=C sort; }

uses_bridge() { grep -qsF "\"$bridge\"" "$networks_dir/$1"; }

# close_network comes before the bridge goes, or a pod that starts would bring it back.
close_network() {
  rm -f -- "$network" "$pinned_network" /var/lib/cni/results/keelson-*
  # The next plugin would not delete these with their pods, and they would hide its own.
  for chain in $({ iptables-save -t nat; ip6tables-save -t nat; } 2>/dev/null |
    sed -n 's/.*dnat name: \\"keelson\\".* -j \(CNI-DN-[0-9a-f]*\).*/\1/p' | sort -u); do drop_rules "$chain"; done
}

require_other_network() {
  first=$(networks | head -n 1)
  [ -n "$first" ] || die "no plugin has written a file to $networks_dir"
  ! uses_bridge "$first" || die "$networks_dir/$first still puts pods on Keelson's bridge"
}

# set_networks_aside renames the files that containerd would take before Keelson's, unless they hand pods on to it.
set_networks_aside() {
  { networks; echo "${network##*/}"; } | LC_ALL=C sort | while IFS= read -r name; do
    case $name in "${network##*/}") break ;; *multus*) continue ;; esac
    uses_bridge "$name" || mv -fT -- "$networks_dir/$name" "$networks_dir/$name.keelson-off"
  done
  sync -- "$networks_dir"
}

label() { printf '%s\n' "$info" | sed -n "s/^ *\"io.kubernetes.pod.$1\": \"\([^\"]*\)\".*/\1/p" | head -n 1; }

# sandboxes prints "ID UID POD" for each that runs, and has a network of its own.
sandboxes() {
  all=$($ctr -n k8s.io containers list -q 'labels."io.cri-containerd.kind"==sandbox')
  tasks=$($ctr -n k8s.io tasks list)
  printf '%s\n' "$tasks" | while read -r id pid status; do
    case $status:$all in RUNNING:*"$id"*) ;; *) continue ;; esac
    # A pod may end meanwhile.
    space=$(readlink "/proc/$pid/ns/net") && info=$($ctr -n k8s.io containers info "$id") || continue
    [ "$space" = "$(readlink /proc/self/ns/net)" ] || echo "$id $(label uid) $(label namespace)/$(label name)"
  done
}

# end_sandboxes prints those that it ends. The kubelet then stops their containers with grace, and starts each pod
# again. No pod has to pass the API's webhooks for that.
end_sandboxes() {
  old=$(sandboxes)
  for id in $(printf '%s\n' "$old" | cut -d ' ' -f 1); do
    timeout 10 $ctr -n k8s.io tasks kill --signal KILL "$id" >/dev/null 2>&1 || true
  done
  printf '%s\n' "$old"
}

# require_sandboxes ENDED fails while one of those pods is still there, and has no new sandbox.
require_sandboxes() {
  running=$(sandboxes)
  printf '%s\n' "$1" | while read -r id uid pod; do
    [ -n "$uid" ] && [ -d "$kubelet_dir/pods/$uid" ] || continue
    case $running in
    *"$id"*) die "the pod $pod still has its old sandbox" ;;
    *" $uid "*) ;;
    *) die "the pod $pod has no new sandbox. $(journalctl -q -o cat -n 300 -u kubelet.service |
      grep -F "$pod" | grep '^E' | tail -n 1 | sed 's/.*desc = //; s/" pod=.*//; s/\\\\*"/"/g')" ;;
    esac
  done
}
