# What every script that changes a host starts with. Reads $claim, and what epoch.sh reads.
set -eu
umask 022
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin
work=/var/lib/keelson
stamps=$work/components
staged=
public=
newline='
'
die() { printf '%s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }

# A script can outlast its connection for a while, so the next one waits for it.
# The lock is on a directory that exists, which leaves no file behind.
exec 9</run/systemd
flock -w 1800 9 || die "an earlier script of Keelson's is still running on this host"

# with_lines LINES COMMAND... runs the command once, with each line as a further argument.
with_lines() {
  lines=$1
  shift
  blanks=$IFS IFS=$newline
  set -f
  set -- "$@" $lines
  set +f
  IFS=$blanks
  "$@"
}
each() { action=$1; shift; for path; do "$action" "$path"; done; }
each_staged() { with_lines "$staged" each "$1"; }
discard() { rm -f -- "$1.keelson-new"; }
# at_exit [COMMANDS] takes the place of any earlier call. Staged files are discarded in any case.
at_exit() { trap "${1:-:}; each_staged discard" EXIT; }
at_exit
trap 'exit 1' HUP INT TERM PIPE

marked() { [ -e /etc/keelson/marker.json ] || [ -e $work/marker.json ]; }

# The machine may have changed hands since it was observed.
require_claim() {
  grep -qsF -- "$claim" /etc/keelson/marker.json $work/marker.json || die "the machine no longer carries this host's marker"
  # A disk that is too full for the epoch must still be repaired and cleaned.
  [ "$epoch_serial" = 0 ] || take_epoch || [ $? != 3 ] || exit 1
}

require_claim_or_blank() { ! marked || require_claim; }

# Directories are listed as they are made, so that cleanup takes these and no others.
make_dir() {
  [ ! -d "$1" ] || return 0
  [ -z "${1%/*}" ] || make_dir "${1%/*}"
  [ -d $work ] || mkdir -m 700 $work || full $work
  printf '%s\n' "$1" >>$work/folders || full $work/folders
  mkdir -p -- "$1" || full "$1"
}

# stage PATH MODE notes a file, and gives it a place beside the one that it will replace.
stage() {
  make_dir "${1%/*}"
  # Components that change together may share a file.
  case $newline$staged in *"$newline$1$newline"*) ;; *) staged=$staged$1$newline ;; esac
  if [ -e "$1.keelson-new" ] || [ -L "$1.keelson-new" ]; then rm -f -- "$1.keelson-new"; fi
  umask 077
  true >"$1.keelson-new" || full "$1"
  umask 022
  # Even for mode 600: a directory's default ACL overrides the umask. What is no secret can wait for publish.
  if [ "$2" = 644 ]; then public=$public$1.keelson-new$newline; else chmod "$2" "$1.keelson-new"; fi
}

put() { stage "$1" "$2"; printf '%s' "$3" >"$1.keelson-new" || full "$1"; }
put_encoded() { stage "$1" "$2"; printf '%s' "$3" | base64 -d >"$1.keelson-new" || full "$1"; }
full() { die "cannot write $1; is its disk full? $(df -Ph -- "${1%/*}" | tail -n 1)"; }

# receive PATH MODE SHA256 stages standard input.
receive() {
  stage "$1" "$2"
  cat >"$1.keelson-new" || full "$1"
  [ "$(sha256sum <"$1.keelson-new" | cut -c -64)" = "$3" ] || die "$1 was damaged on its way to the host"
}

# publish puts the staged files in place, in order, once all of them are on disk.
publish() {
  [ -n "$staged" ] || return 0
  [ -z "$public" ] || with_lines "$public" chmod 644 --
  fresh= parents=
  each_staged list_for_sync
  with_lines "$fresh" sync -- || die "cannot sync the new files; is the disk full?"
  each_staged rename
  with_lines "$parents" sync --
  if [ -e /sys/fs/selinux/enforce ] && has restorecon; then each_staged relabel; fi
  staged= public=
}
list_for_sync() {
  fresh=$fresh$1.keelson-new$newline
  case $newline$parents in *"$newline${1%/*}/$newline"*) ;; *) parents=$parents${1%/*}/$newline ;; esac
}
rename() { mv -fT -- "$1.keelson-new" "$1"; }
relabel() { restorecon -F -- "$1" || true; }

paths_of() { sed -n 's/^\(file\|cert\) //p' "$@"; }

# release_paths STAMP PATH... deletes the files that no other component owns, or puts back those that they replaced.
release_paths() {
  owned=$newline$(paths_of_others "$1")$newline unowned=
  shift
  for released; do
    case $owned in *"$newline$released$newline"*) continue ;; esac
    unowned=$unowned$released.keelson-new$newline
    saved=$work/original$released
    if [ -e "$saved" ] || [ -L "$saved" ]; then
      # The saved file stays, or a cleanup that is repeated would delete the host's own. A link needs no space.
      [ "$saved" -ef "$released" ] || ln -PfT -- "$saved" "$released" 2>/dev/null || copy_whole "$saved" "$released"
      sync -- "${released%/*}/"
      true >"$saved.keelson-restored" || true
    else
      unowned=$unowned$released$newline
    fi
  done
  [ -z "$unowned" ] || with_lines "$unowned" rm -f --
}
paths_of_others() {
  own=$1
  set --
  for other in "$stamps"/*; do
    # A stamp that a power cut has left staged owns nothing.
    case $other in "$own" | *.keelson-new) ;; *) [ ! -f "$other" ] || set -- "$@" "$other" ;; esac
  done
  [ $# = 0 ] || paths_of "$@"
}

# copy_whole FROM TO keeps owner, mode and links, and leaves no part of a file after a power cut.
copy_whole() {
  rm -f -- "$2.keelson-new"
  cp -a -- "$1" "$2.keelson-new" || full "$2"
  [ -L "$1" ] || sync -- "$2.keelson-new"
  rename "$2"
  sync -- "${2%/*}/"
}
