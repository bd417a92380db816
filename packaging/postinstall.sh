#!/bin/sh
set -e
if ! getent passwd keelson >/dev/null; then
	group=--user-group
	if getent group keelson >/dev/null; then
		group=--gid=keelson
	fi
	useradd --system $group --no-create-home --home-dir /var/lib/keelson-loop --shell /usr/sbin/nologin keelson
fi
# systemd would make it too, but the user's keys must be there before the first start.
if [ ! -d /var/lib/keelson-loop ]; then
	install -d -m 700 -o keelson -g "$(id -g keelson)" /var/lib/keelson-loop
fi
# The service is never enabled here: it has no repository yet.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart keelson.service || true
fi
