#!/bin/sh
set -e
# This runs in an upgrade too. For a removal, dpkg says "remove" and rpm says 0.
case $1 in
remove | 0)
	if [ -d /run/systemd/system ]; then
		systemctl disable --now keelson.service || true
	fi
	;;
esac
