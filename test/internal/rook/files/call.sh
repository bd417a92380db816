#!/bin/sh
# call PATH ARG... has the controller do a program's work. It returns 111 if there is no answer.
call() {
	path=$1
	shift
	answer=$(wget -q -T "${patience:-3600}" -O - --post-data "$(printf '%s\0' "$@" | base64 -w 0)" "http://@SERVER@/$path") || return 111
	echo "$answer" | sed -n 2p | base64 -d
	echo "$answer" | sed -n 3p | base64 -d >&2
	return "$(echo "$answer" | sed -n 1p)"
}

