# Sets Docker up as its own packages do: on the host's containerd, with the CRI off.
mkdir -p /etc/docker /etc/containerd /etc/cni/net.d /opt/cni/bin /etc/systemd/system/containerd.service.d
echo 'disabled_plugins = ["cri"]' >/etc/containerd/config.toml
printf '[Service]\nOOMScoreAdjust=\n' >/etc/systemd/system/containerd.service.d/lab.conf
for plugin in bridge host-local loopback portmap; do cp /usr/lib/cni/$plugin /opt/cni/bin; done

# A lab host has no console to give, and may not lower a process's OOM score.
install /dev/stdin /usr/bin/lab-runc <<'END'
#!/bin/sh
last=
for word; do
  [ "$last" != --bundle ] || sed -i -E 's/"oomScoreAdj":-?[0-9]+/"oomScoreAdj":500/
    s/"major":5,"minor":1,/"major":5,"minor":0,/g' "$word/config.json"
  last=$word
done
exec runc "$@"
END
# An overlay cannot stand on the host's own.
echo '{"data-root": "/var/lib/containerd/docker", "default-runtime": "lab", "runtimes": {"lab": {"path": "/usr/bin/lab-runc"} } }' \
  >/etc/docker/daemon.json
# Docker makes DROP the policy of FORWARD, and the rules for pods are those that Flannel adds.
cat >/usr/lib/systemd/system/docker.service <<'END'
[Unit]
Wants=containerd.service
After=containerd.service

[Service]
Type=notify
ExecStart=/usr/bin/dockerd --containerd=/run/containerd/containerd.sock
ExecStartPost=/usr/sbin/iptables -A FORWARD -s 10.42.0.0/16 -j ACCEPT
ExecStartPost=/usr/sbin/iptables -A FORWARD -d 10.42.0.0/16 -j ACCEPT
Delegate=yes
KillMode=process
TasksMax=infinity

[Install]
WantedBy=multi-user.target
END
systemctl daemon-reload
systemctl enable --quiet --now containerd docker || { journalctl -n 30 -u docker; exit 1; }
