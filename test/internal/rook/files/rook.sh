trap 'exit 143' TERM
if [ "$*" = "ceph operator" ]; then
	sleep 2147483647 &
else
	secret=$(cat /var/lib/rook-ceph-mon/secret.keyring 2>/dev/null || echo "$ROOK_CEPH_SECRET")
	token=$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)
	call rook "$POD_NAMESPACE" "$ROOK_MON_ENDPOINTS" "$ROOK_CEPH_USERNAME" "$secret" "$token" "$@" &
fi
wait $!
