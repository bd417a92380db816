# Readies stopped components for an older release.

# forget_release NAME leaves nothing from which a pass or a rollback could start the newer release again.
forget_release() {
  [ -f "$stamps/$1" ] || return 0
  rm -f -- "$work/previous/$1"
  put "$stamps/$1" 644 "$(sed -e '/^version /d' -e '/^digest /d' -- "$stamps/$1")$newline"
}
