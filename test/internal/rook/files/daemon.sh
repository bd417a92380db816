# daemon NAME holds a lease on a real daemon, which runs for as long as this does.
[ "$1" = activate ] && { call activate "$2"; exit; }
run=$(cat /proc/sys/kernel/random/uuid)
trap 'patience=20; call release "$1" "$run"; exit 0' TERM
patience=5
while :; do
	call hold "$1" "$run" &
	wait $!
	case $? in
	0) ;;
	111) sleep 1 ;;
	*) exit 1 ;;
	esac
done
