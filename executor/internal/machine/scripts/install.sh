# Puts components and what they need on a host.

# keep_original PATH saves a file of the host's own before it is replaced.
keep_original() {
  saved=$work/original$1
  # A copy that has been put back may be out of date.
  [ ! -e "$saved.keelson-restored" ] || rm -f -- "$saved" "$saved.keelson-restored"
  if [ -e "$1" ] && [ ! -e "$saved" ] && ! grep -qsxF -e "file $1" -e "cert $1" "$stamps"/*; then
    mkdir -p -- "${saved%/*}" 2>/dev/null || full $work/original
    copy_whole "$1" "$saved"
  fi
}

# refuse_link PATH is for a file of the host's own, where a link would be replaced and its target left behind.
refuse_link() {
  [ ! -L "$1" ] || die "$1 is a link to $(readlink -- "$1"), and Keelson has to edit it; replace the link with a copy of the file"
}

# note_service UNIT STATES remembers how a service of the host's own stood before Keelson used it.
note_service() { [ -e "$work/was-$1" ] || put "$work/was-$1" 600 "$2"; }

# make_user NAME makes a system account with a group of that name, and notes it if the host had none.
make_user() {
  if ! getent passwd "$1" >/dev/null; then
    true >"$work/made-user-$1" || full "$work/made-user-$1"
    group=--user-group
    ! getent group "$1" >/dev/null || group="--gid $1"
    useradd --system $group --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin "$1" >&2 ||
      die "cannot add the user $1; add it yourself, with a group of that name"
  fi
  getent group "$1" >/dev/null || die "the user $1 has no group of that name; add one"
}

# keep_previous NAME saves a healthy component's files, in case the change breaks it.
# Certificates are left out: new ones are never what is wrong, and old ones may have expired.
keep_previous() {
  grep -qs '^digest ' "$stamps/$1" || return 0
  mkdir -p $work/previous 2>/dev/null || full $work/previous
  leaf_keys=$(sed -n 's/^cert \(.*\)\.crt$/\1.key/p' "$stamps/$1")
  { sed -n 's/^file //p' "$stamps/$1" | grep -vxF -e "$leaf_keys" || true; echo "$stamps/$1"; } | tar -cPf "$work/previous/$1.new" --ignore-failed-read --verbatim-files-from -T - 2>/dev/null ||
    die "cannot save the present files of $1; is the disk full?"
  sync -- "$work/previous/$1.new"
  mv -f "$work/previous/$1.new" "$work/previous/$1"
}

# roll_back NAME UNIT prints "restored" when there was something to go back to.
roll_back() {
  if [ ! -f "$work/previous/$1" ]; then
    [ "$1" != system ] || [ -f "$stamps/containerd" ] || take_back_first_sysctls "$2"
    return 0
  fi
  abandoned=$(paths_of "$stamps/$1")
  tar -xPf "$work/previous/$1"
  # An empty unit, which a power cut could leave, counts as masked.
  with_lines "$(tar -tPf "$work/previous/$1" --quoting-style=literal)" sync --
  abandoned=$(printf '%s\n' "$abandoned" | grep -vxF -e "$(paths_of "$stamps/$1")" || true)
  with_lines "$abandoned" release_paths "$stamps/$1"
  rm -f "$work/previous/$1"
  systemctl daemon-reload
  [ "$1" != system ] || restore_sysctls /opt/keelson/libexec/system
  systemctl restart "$2" || true
  echo restored
}

# take_back_first_sysctls UNIT is roll_back for a load balancer, which has the unit for its sysctls alone.
take_back_first_sysctls() {
  restore_sysctls
  systemctl disable -q --now "$1" || true
  systemctl reset-failed "$1" 2>/dev/null || true
  with_lines "$(paths_of "$stamps/system")" release_paths "$stamps/system"
  rm -f "$stamps/system"
  systemctl daemon-reload
  echo restored
}

# copy_plugin FROM TO leaves alone a plugin that someone else has put there.
copy_plugin() {
  [ ! -e "$2" ] || return 0
  make_dir $work
  printf '%s\n' "$2" >>$work/copies
  stage "$2" 755
  cat -- "$1" >"$2.keelson-new" || full "$2"
}

# load_units "UNIT..." FILE... reloads only where systemd has not found these new files by itself.
load_units() {
  found=" $(systemctl show --value -p FragmentPath,DropInPaths -- $1) "
  shift
  for file; do
    case $found in *[[:space:]]"$file"[[:space:]]*) [ -e "$work/original$file" ] || continue ;; esac
    systemctl daemon-reload
    return
  done
}

# control VERB UNIT... quotes the journal when it fails.
control() {
  verb=$1
  shift
  systemctl "$verb" -- "$@" 2>/dev/null && return
  for unit; do systemctl is-active -q "$unit" || break; done
  die "$unit did not $verb. Its journal ends:$newline$(journal "$unit")"
}

# without UNIT COMMAND... keeps the unit stopped while the command runs, and starts it again whatever comes of that.
without() {
  paused=$1 status=0
  shift
  # A script that has lost its connection is ended, and has no time to wait for the start.
  at_exit 'trap "" TERM PIPE; systemctl start --no-block -- "$paused" 2>/dev/null || true'
  systemctl stop -- "$paused" 2>/dev/null || true
  ("$@") || status=$?
  systemctl start -- "$paused" 2>/dev/null || true
  at_exit
  [ $status = 0 ] || exit $status
}

# require_running UNIT... reads each answer, since the status would tell only whether any is active.
require_running() {
  for state in $(systemctl is-active -- "$@" || true); do
    case $state in active | reloading | refreshing) shift ;; *) break ;; esac
  done
  [ $# = 0 ] || die "$1 has stopped. Its journal ends:$newline$(journal "$1")"
}

install_binary() {
  receive "$1" 755 "$2"
  touch -m -d @946684800 -- "$1.keelson-new"
  publish
  # systemd may run only what is labelled as a program. The runtime's get their own label before containerd starts.
  if [ -e /sys/fs/selinux/enforce ] && has chcon; then chcon -t bin_t -- "$1" || true; fi
}

# prune_binaries PROJECT VERSION... deletes the project's other releases.
prune_binaries() {
  project=$1
  shift
  for release in "/opt/keelson/bin/$project"/v*; do
    case " $* " in *" ${release##*/v} "*) ;; *) rm -rf -- "$release" ;; esac
  done
}

# quietly COMMAND... keeps its output back until it has failed. SIGPIPE would cut it off when the connection goes.
quietly() {
  set +e
  said=$(set -e; "$@" 2>&1)
  status=$?
  set -e
  [ $status = 0 ] || die "$said"
}
