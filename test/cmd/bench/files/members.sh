# Prints etcd's members, and marks those that do not vote.
cd /etc/kubernetes/pki/etcd
etcdctl --cacert ca.crt --cert server.crt --key server.key --endpoints https://127.0.0.1:2379 member list |
	awk -F ', ' '{ print $3 ($6 == "false" ? "" : "(learner)") }' | LC_ALL=C sort
