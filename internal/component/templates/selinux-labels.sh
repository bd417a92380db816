#!/bin/sh
# Written by Keelson. Runs before each start of containerd, since the policy knows only the usual paths, and a
# relabelling of the disk undoes this.
set -eu
root={{shell .Root}} kubelet={{shell .Kubelet}}
for program in /opt/keelson/bin/containerd/*/containerd* /opt/keelson/bin/runc/*/runc; do
  [ ! -f "$program" ] || chcon -t container_runtime_exec_t -- "$program"
done
labelled() { mkdir -p -- "$1" && stat -L -c %C -- "$1" | grep -q :container_; }
# Only the directory itself, since pods' volumes are mounted below it. What is made there inherits the label.
labelled "$kubelet" || chcon -t container_var_lib_t -- "$kubelet/"
if ! labelled "$root"; then
  # The directory goes last, so that a run which is cut short is repeated.
  find "$root/" -xdev -mindepth 1 -exec chcon -h -t container_var_lib_t -- {} +
  for layers in "$root"/*/snapshots; do [ ! -d "$layers" ] || chcon -R -h -t container_file_t -- "$layers"; done
  chcon -t container_var_lib_t -- "$root/"
fi
