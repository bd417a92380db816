# Does what kubeadm leaves to packages and to its user. Standard input is kubeadm's configuration.
cat >/etc/kubeadm.yaml
mkdir -p /etc/containerd /etc/cni/net.d /etc/kubernetes/manifests /etc/systemd/system/containerd.service.d
echo 1 >/proc/sys/net/ipv4/ip_forward

cat >/etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{{.PauseImage}}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
END
printf '[Service]\nOOMScoreAdjust=\n' >/etc/systemd/system/containerd.service.d/lab.conf

cat >/etc/cni/net.d/10-lab.conflist <<'END'
{
  "cniVersion": "1.0.0",
  "name": "lab",
  "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.244.{{.Subnet}}.0/24"}}]
}
END

# As with the packages' unit, the kubelet fails and starts again until kubeadm has configured it.
cat >/etc/systemd/system/kubelet.service <<'END'
[Unit]
After=containerd.service
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10

[Install]
WantedBy=multi-user.target
END

systemctl daemon-reload
systemctl enable --quiet --now containerd kubelet
