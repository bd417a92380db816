# Precedes the probe. Says "busy" if a script is changing the host, and ends with 75 behind a probe that hangs.
# A process that waits on a dead mount may outlast SIGKILL. It keeps this lock, so no more of its kind pile up.
if [ -d /run/systemd/system ] && command -v flock >/dev/null; then
  exec 8</run/systemd/system
  flock -w 20 8 || exit 75
  flock -ns 9 9</run/systemd || echo busy
fi
