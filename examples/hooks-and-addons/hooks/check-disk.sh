#!/bin/sh
# Keeps a worker out of the cluster when it has too little room for images.
set -eu

free=$(df -Pk /var/lib | awk 'NR == 2 { print int($4 / 1048576) }')
if [ "$free" -lt "$MIN_FREE_GIB" ]; then
	echo "$KEELSON_HOST has $free GiB free in /var/lib, and needs $MIN_FREE_GIB" >&2
	exit 1
fi
