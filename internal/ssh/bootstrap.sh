# Runs as root, with a marker and the script's length as its arguments. It is
# joined into one line and put in single quotes for a login shell that may be
# csh or fish: so no single quote, backslash or exclamation mark below.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin${PATH:+:$PATH}
LC_ALL=C
export PATH LC_ALL
printf %s "$1:begin" >&2
printf %s "$1:begin"
# dd reads no byte past the script, which leaves the rest as its input.
keelson_script=$(dd bs="$2" count=1 iflag=fullblock 2>/dev/null)
# A script that was cut short must not run at all.
[ "${#keelson_script}" -eq "$2" ] || { echo "the script did not arrive whole: dd must be installed, and the login profile must not read standard input" >&2; exit 125; }
# The script brings its own subshell, beside its watchdog.
keelson_eval() { eval "unset keelson_script; $keelson_script"; }
keelson_eval
keelson_status=$?
printf %s "$1:end" >&2
printf %s%03d "$1:end" "$keelson_status"
exit "$keelson_status"
