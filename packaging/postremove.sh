#!/bin/sh
set -e
# The user and its home stay, even in a purge: the home holds the cluster's keys.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
