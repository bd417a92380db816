# Starts etcd as Kubespray's unit, which waits for a quorum.
useradd --system --shell /usr/sbin/nologin etcd
install -d -m 700 -o etcd -g etcd /var/lib/etcd
chown -R etcd /etc/ssl/etcd
n=0 members=
for address in {{range .Members}}{{.}} {{end}}; do
  n=$((n + 1))
  members=$members${members:+,}etcd$n=https://$address:2380
  [ $address != {{.Address}} ] || name=etcd$n
done
ssl=/etc/ssl/etcd/ssl
cat >/etc/etcd.env <<END
ETCD_NAME=$name
ETCD_DATA_DIR=/var/lib/etcd
ETCD_INITIAL_CLUSTER=$members
ETCD_INITIAL_CLUSTER_STATE=new
ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd
ETCD_ADVERTISE_CLIENT_URLS=https://{{.Address}}:2379
ETCD_LISTEN_CLIENT_URLS=https://{{.Address}}:2379,https://127.0.0.1:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://{{.Address}}:2380
ETCD_LISTEN_PEER_URLS=https://{{.Address}}:2380
ETCD_AUTO_COMPACTION_RETENTION=8
ETCD_ELECTION_TIMEOUT=5000
ETCD_HEARTBEAT_INTERVAL=250
ETCD_LOG_LEVEL=info
ETCD_MAX_REQUEST_BYTES=1572864
ETCD_MAX_SNAPSHOTS=5
ETCD_MAX_WALS=5
ETCD_METRICS=basic
ETCD_PROXY=off
ETCD_QUOTA_BACKEND_BYTES=2147483648
ETCD_SNAPSHOT_COUNT=100000
ETCD_EXPERIMENTAL_INITIAL_CORRUPT_CHECK=True
ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s
ETCD_TRUSTED_CA_FILE=$ssl/ca.pem
ETCD_CERT_FILE=$ssl/member-{{.Name}}.pem
ETCD_KEY_FILE=$ssl/member-{{.Name}}-key.pem
ETCD_CLIENT_CERT_AUTH=true
ETCD_PEER_TRUSTED_CA_FILE=$ssl/ca.pem
ETCD_PEER_CERT_FILE=$ssl/member-{{.Name}}.pem
ETCD_PEER_KEY_FILE=$ssl/member-{{.Name}}-key.pem
ETCD_PEER_CLIENT_CERT_AUTH=True
ETCDCTL_ENDPOINTS=https://127.0.0.1:2379
ETCDCTL_CACERT=$ssl/ca.pem
ETCDCTL_CERT=$ssl/admin-{{.Name}}.pem
ETCDCTL_KEY=$ssl/admin-{{.Name}}-key.pem
END
cat >/etc/systemd/system/etcd.service <<'END'
[Unit]
After=network.target

[Service]
Type=notify
NotifyAccess=all
EnvironmentFile=/etc/etcd.env
ExecStart=/usr/local/bin/etcd
Restart=always
RestartSec=10s

[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
systemctl enable --quiet --now etcd
