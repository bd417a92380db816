# Takes an old installer off a host, and gives the host back. Reads $installer and $ports.
# The installer's own library supplies save_old, stop_old, start_old, old_logs and drop_old.
#
# Any line may be the last, and either direction may come next. The file $inherited/down decides whose the host is:
# Keelson's components come only after it, and the old ones return only once it has gone.
inherited=$work/inherited
old_files=$inherited/files

# require_saved_for_us keeps the files of one adoption from another.
require_saved_for_us() {
  rm -rf -- "$inherited.gone"
  [ ! -f "$inherited/claim" ] || [ "$(cat "$inherited/claim")" = "$claim" ] ||
    die "$inherited holds files that were saved for another cluster or host"
}

runs_ours() { installed kubelet || installed etcd || installed kube-apiserver; }

# note NAME TEXT keeps the first text, which is from before anything was stopped.
note() { [ -e "$inherited/$1" ] || { put "$inherited/$1" 600 "$2$newline"; publish; }; }
noted() { [ ! -f "$inherited/$1" ] || cat -- "$inherited/$1"; }

# note_certificates PATH... keeps the certificates that the old components need, which nobody renews from here on.
note_certificates() {
  note certificates "$(date +%s; for file; do [ ! -f "$file" ] || certificates_in "$file"; done)"
}
certificates_in() {
  sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$1"
  sed -n 's/^ *client-certificate-data: //p' "$1" | base64 -d 2>/dev/null | sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p'
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }

save_file() {
  exists "$1" || return 0
  mkdir -p -- "$old_files${1%/*}" || full "$old_files"
  copy_whole "$1" "$old_files$1"
}

# set_aside PATH saves a file, which is deleted once the old components have stopped.
aside=
set_aside() {
  exists "$1" || return 0
  save_file "$1"
  aside=$aside$1$newline
}

delete_durably() { ! exists "$1" || { rm -f -- "$1"; sync -- "${1%/*}/"; }; }

put_back() {
  path=${1#"$old_files"}
  if [ -f "$1" ] && [ -f "$path" ] && [ "$(sha256sum <"$1")" = "$(sha256sum <"$path")" ]; then return 0; fi
  mkdir -p -- "${path%/*}"
  copy_whole "$1" "$path"
}

# await SECONDS COMMAND... reports whether the command has succeeded in that time.
await() {
  await_until=$(($(date +%s) + $1))
  shift
  until "$@"; do
    [ "$(date +%s)" -lt $await_until ] || return 1
    sleep 0.1
  done
}

# held_ports lists those of $ports on which a program of Kubernetes listens. A proxy on one of them does not count.
held_ports() {
  sockets=$(ss -Hltnp) || die "ss does not list the host's sockets; install iproute2"
  printf '%s\n' "$sockets" | awk -v ports=" $ports " '/"(etcd|kubelet|kube-apiserver|kube-controller|kube-scheduler)"/ {
    sub(/.*:/, "", $4); if (index(ports, " " $4 " ")) print $4 }' | sort -un
}
ports_are_free() { held=$(held_ports) || exit 1; [ -z "$held" ]; }
port_is_held() { (ports=$1; ! ports_are_free); }
etcd_is_unlocked() { [ ! -f "$etcd_dir/member/snap/db" ] || flock -n 7 7<"$etcd_dir/member/snap/db"; }

sync_boot_links() { for dir in /etc/systemd/system /etc/systemd/system/*.wants; do [ ! -d "$dir" ] || sync -- "$dir"; done; }

take_down() {
  require_saved_for_us
  [ ! -e "$inherited/down" ] || return 0
  ! runs_ours || die "Keelson's own components are installed here, so there is no $installer to take down"
  for dir in $work "$inherited"; do [ -d "$dir" ] || mkdir -m 700 "$dir" || full "$dir"; done
  note claim "$claim"
  note installer "$installer"
  held=$(held_ports)
  note ports "$held"
  save_old
  # Each file is on disk, and the directories that lead to them must be too.
  find "$inherited" -type d -exec sync -- $work {} +
  stop_old
  with_lines "$aside" each delete_durably
  systemctl daemon-reload
  await 30 ports_are_free || die "the old components have been stopped, and still listen on port" $held
  case " $ports " in *" 2380 "*) await 30 etcd_is_unlocked || die "a process still has etcd's data in $etcd_dir open" ;; esac
  note down ""
}

# withdraw NAME takes off one of Keelson's components. Pods and rules stay for an old kubelet that takes them over.
withdraw() {
  installed "$1" || return 0
  [ "$1" != system ] || restore_sysctls
  if [ "$1" = etcd ]; then
    rm -f /run/keelson-etcd-bootstrap
    take_back_etcd_user
  elif [ "$1" = routes ] || { [ -e "$inherited/down" ] && [ ! -e "$inherited/keeps-pods" ]; }; then
    clean_component "$1"
  elif [ "$1" = containerd ]; then
    release_containerd
  fi
  release_component "$1"
}

require_way_back() {
  require_saved_for_us
  [ -e "$inherited/down" ] || ! runs_ours || die "no files of $installer are saved on this host, so it cannot be given back"
}

# give_back follows the withdrawal of every component.
give_back() {
  if [ -d "$inherited" ]; then
    sync_boot_links
    for dir in /usr/local/lib/systemd/system "$stamps"; do [ ! -d "$dir" ] || sync -- "$dir"; done
    delete_durably "$inherited/down"
    [ ! -d "$old_files" ] || with_lines "$(find "$old_files" ! -type d ! -name '*.keelson-new')" each put_back
    start_old
    sync_boot_links
    for port in $(noted ports); do
      await 180 port_is_held "$port" ||
        die "the files of $installer are back, and nothing listens on port $port. Its log ends:$newline$(old_logs "$port")"
    done
    discard_saved
  fi
  systemctl daemon-reload
  unclaim
}

# drop_saved makes Keelson the only owner of the host.
drop_saved() {
  require_saved_for_us
  [ -d "$inherited" ] || return 0
  [ -e "$inherited/down" ] || die "$installer has not been taken down on this host, so its files are still needed"
  # A cleanup would put these back.
  rm -rf -- $work/original/etc/kubernetes
  drop_old
  discard_saved
}

# delete_unless_ours PATH... is for drop_old, and so is delete_on_leaving PATH..., for files that others may still read.
delete_unless_ours() { release_paths none "$@"; }
delete_on_leaving() {
  put $work/inherited-files 600 "$(for file; do ! exists "$file" || printf '%s\n' "$file"; done)$newline"
  publish
}

discard_saved() {
  mv -T -- "$inherited" "$inherited.gone"
  sync -- $work
  rm -rf -- "$inherited.gone"
}
