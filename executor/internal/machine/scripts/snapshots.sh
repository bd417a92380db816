# Handles the snapshots of etcd in $snapshot_dir.

# list_snapshots prints a line for each: size, time, checksum, description and name.
list_snapshots() {
  for file in "$snapshot_dir"/*.db; do
    # The timer may have pruned it meanwhile.
    [ -f "$file" ] && numbers=$(stat -Lc '%s %Y' -- "$file") || continue
    sum=$(tail -c 32 -- "$file" | od -An -v -tx1 | tr -d ' \n')
    description=
    [ ! -f "${file%.db}.json" ] || description=$(head -c 65536 -- "${file%.db}.json" | base64 -w0)
    name=${file##*/}
    printf '%s :%s :%s %s\n' "$numbers" "$sum" "$description" "${name%.db}"
  done
}

# describe_snapshot NAME DESCRIPTION
describe_snapshot() {
  (umask 077 && printf '%s' "$2" >"$snapshot_dir/$1.json.keelson-new")
  sync -- "$snapshot_dir/$1.json.keelson-new"
  mv -fT -- "$snapshot_dir/$1.json.keelson-new" "$snapshot_dir/$1.json"
}

# keep_snapshot NAME DESCRIPTION SIZE SHA256 reads the snapshot from standard input.
keep_snapshot() {
  (umask 077 && mkdir -p -- "$snapshot_dir")
  rm -f -- "$snapshot_dir"/*.keelson-new
  [ ! -e "$snapshot_dir/$1.db" ] || die "$snapshot_dir/$1.db is another snapshot"
  # etcd may share this disk, and must not find it full.
  [ $(($(stat -f -c '%a * %S' -- "$snapshot_dir"))) -ge $((3 * $3)) ] ||
    die "$snapshot_dir has less room than three times the snapshot's $3 bytes; free some"
  receive "$snapshot_dir/$1.db" 600 "$4"
  describe_snapshot "$1" "$2"
  publish
}

# delete_snapshots NAME...
delete_snapshots() { for name; do rm -f -- "$snapshot_dir/$name.db" "$snapshot_dir/$name.json"; done; }
