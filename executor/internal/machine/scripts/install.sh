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
  [ -f "$work/previous/$1" ] || return 0
  abandoned=$(paths_of "$stamps/$1")
  tar -xPf "$work/previous/$1"
  # An empty unit, which a power cut could leave, counts as masked.
  with_lines "$(tar -tPf "$work/previous/$1" --quoting-style=literal)" sync --
  printf '%s\n' "$abandoned" | while IFS= read -r path; do
    grep -qxF -e "file $path" -e "cert $path" "$stamps/$1" || release_path "$stamps/$1" "$path"
  done
  rm -f "$work/previous/$1"
  systemctl daemon-reload
  systemctl restart "$2" || true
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

# install_packages NAME... takes the files in $work/packages before the package manager's own.
install_packages() {
  had_haproxy=
  ! has haproxy || had_haproxy=yes
  if has apt-get; then
    install_debs "$@"
  elif has dnf || has yum; then
    install_rpms "$@"
  else
    die "the host lacks $*, and has neither apt-get nor dnf; install them, or use a Debian or RHEL system"
  fi
  rm -rf $work/packages
  # Debian starts the service that it installs, and Keelson runs its own.
  if [ -z "$had_haproxy" ] && has haproxy; then systemctl disable -q --now haproxy.service || true; fi
}

install_debs() {
  export DEBIAN_FRONTEND=noninteractive
  apt="apt-get -qq -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold"
  # An installation that was cut short blocks every later one.
  dpkg --configure -a >&2 || true
  if [ -d $work/packages ]; then
    # As a source of their own, the files supply what is asked for with what that needs, and no more.
    for file in $work/packages/*.deb; do
      dpkg-deb -f "$file"
      printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "${file##*/}" "$(wc -c <"$file")" "$(sha256sum <"$file" | cut -c -64)"
    done >$work/packages/Packages
    echo "deb [trusted=yes] file:$work/packages ./" >$work/packages/sources.list
    mkdir -p $work/packages/lists/partial
    local_apt="$apt -o Dir::Etc::SourceList=$work/packages/sources.list -o Dir::Etc::SourceParts=- -o Dir::State::Lists=$work/packages/lists"
    local_apt="$local_apt -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root"
    if $local_apt update >&2 && $local_apt install --no-remove --no-install-recommends -- "$@" >&2; then return 0; fi
  fi
  update_lists
  $apt install --no-remove --no-install-recommends -- "$@" >&2 || die "apt-get could not install $* without removing anything; drop a package that conflicts, give the host a package mirror, or put the packages in the artifact directory"
}

# update_lists waits for apt-daily and cloud-init, since DPkg::Lock::Timeout does not cover the lock of the lists.
# With any other failure, the lists that the host has may still serve.
update_lists() {
  deadline=$(($(date +%s) + 300))
  until said=$(LC_ALL=C $apt update 2>&1); do
    case $said in *"Could not get lock"*) [ "$(date +%s)" -lt $deadline ] && sleep 1 && continue ;; esac
    printf '%s\n' "$said" >&2
    break
  done
}

# rpms_for NAME... prints the files that provide what is asked for and missing, and those that provide what these need.
rpms_for() {
  wanted=$(printf '%s\n' "$@") picked=
  while [ -n "$wanted" ]; do
    next=
    for need in $wanted; do
      ! rpm -q --quiet --whatprovides "$need" || continue
      for file in $work/packages/*.rpm; do
        rpm -qp --nosignature --qf '[%{PROVIDENAME}\n][%{FILENAMES}\n]' "$file" | grep -qxF -- "$need" || continue
        case " $picked " in *" $file "*) continue ;; esac
        picked="$picked $file"
        next="$next $(rpm -qp --nosignature --qf '[%{REQUIRENAME}\n]' "$file" | grep -v '^rpmlib(' | tr -d '*?[' || true)"
      done
    done
    wanted=$(printf '%s\n' $next | sort -u)
  done
  echo $picked
}

install_rpms() {
  manager=dnf
  has dnf || manager=yum
  # A package that obsoletes another would take it off.
  install="$manager -q -y --setopt=obsoletes=0"
  if [ -d $work/packages ]; then
    files=$(rpms_for "$@")
    [ -z "$files" ] || $install --disablerepo='*' install $files >&2 || true
    if rpm -q --quiet --whatprovides "$@"; then return 0; fi
  fi
  $install install "$@" >&2 || die "$manager could not install $*; give the host a package mirror, or put the packages in the artifact directory"
}
