# Keeps the newest epoch that has reached the host. Reads $epoch, $epoch_serial, $epoch_nonce and $epoch_file.

holds_epoch() {
  held=
  [ ! -f "$epoch_file" ] || read -r held <"$epoch_file" || true
  case $held in "{\"serial\":$epoch_serial,\"nonce\":\"$epoch_nonce\""*) ;; *) return 1 ;; esac
}

# take_epoch ends with 3 when another copy of the state has overtaken this one, and with 1 when it cannot write.
# It has a lock of its own, so that a recovery can shut out a pass whose script is running.
take_epoch() {
  ! holds_epoch || return 0
  (
    [ -d "${epoch_file%/*}" ] || mkdir -m 700 "${epoch_file%/*}" || exit 1
    exec 8<"${epoch_file%/*}"
    flock -w 60 8 || exit 1
    ! holds_epoch || exit 0
    serial=${held#'{"serial":'}
    serial=${serial%%,*}
    # A file that is damaged counts as none.
    case $held in *'}') ;; *) serial=0 ;; esac
    if [ "$serial" -ge "$epoch_serial" ] 2>/dev/null; then
      printf 'overtaken by %s\n' "$held" >&2
      exit 3
    fi
    fresh=$epoch_file.keelson-new
    { printf '%s\n' "$epoch" >"$fresh" && sync -- "$fresh" && mv -fT -- "$fresh" "$epoch_file" && sync -- "${epoch_file%/*}"; } 2>/dev/null && exit 0
    rm -f -- "$fresh"
    exit 1
  )
}
