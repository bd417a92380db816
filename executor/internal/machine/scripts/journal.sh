# journal UNIT prints its last lines. Programs that refuse a flag print their
# usage beside the reason, so lines that look like usage are left out.
journal() {
  journalctl -q --no-pager -o cat -n 2000 -u "$1" 2>&1 | grep -v -e '^[[:space:]]' -e '^$' -e '[Ff]lags:$' | tail -n 12 | cut -c -300
}
