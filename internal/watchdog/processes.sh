# end_processes TOKEN TENTHS PID... ends the processes, their groups, those with keelson_run=TOKEN in their
# environment, and the descendants of all these. They get TENTHS of a second between SIGTERM and SIGKILL.
# The caller and its ancestors are spared.
end_processes() (
  set +eu
  trap '' HUP INT TERM PIPE
  unset keelson_run
  token=$1 patience=$2
  shift 2
  roots=$* round=0 self=$(exec /bin/sh -c 'echo $PPID')
  # SIGKILL stays pending on a process that the kernel does not let go, so a few rounds are enough.
  while found=$(find_processes) && [ -n "$found" ] && [ $round -lt $((patience + 10)) ]; do
    # A child whose parent ends first could not be traced afterwards.
    roots="$* $found"
    if [ $round -ge "$patience" ]; then kill -KILL $found; elif [ $round = 0 ]; then kill -TERM $found; fi
    round=$((round + 1))
    sleep 0.1
  done
  exit 0
) </dev/null >/dev/null 2>&1

# find_processes reads $token, $roots and $self. It leaves out $self, with its ancestors and descendants.
find_processes() {
  if [ -e /proc/self/stat ]; then
    # Reading the environment of a process that hangs on a mount can hang too.
    timeout -s KILL 2 grep -lsF "keelson_run=$token" /proc/[0-9]*/environ
    grep -as '' /proc/[0-9]*/stat
  else
    ps -A -o pid= -o state= -o ppid= -o pgid=
  fi | awk -v roots="$roots" -v self="$self" '
    BEGIN { for (i = split(roots, list); i > 0; i--) root[list[i]] }
    /^\/proc\/[0-9]+\/environ$/ { split($0, path, "/"); root[path[3]]; next }
    # The name of a program may hold anything, so the ID comes from the path, and the rest from after the name.
    /^\/proc\// { split($0, path, "/"); sub(/.*\) /, ""); $0 = path[3] " " $0 }
    { state[$1] = $2; parent[$1] = $3; group[$1] = $4 }
    END {
      for (up = self; up in parent && !(up in spared); up = parent[up]) spared[up]
      for (pid in parent) {
        ours = depth = 0
        for (up = pid; up > 1 && up != self && depth++ < 1000; up = (up in parent) ? parent[up] : 0)
          if (up in root || (up in group) && group[up] in root) ours = 1
        if (ours && up != self && !(pid in spared) && state[pid] !~ /^Z/) printf "%s ", pid
      }
    }'
}
