# Does what kubeadm leaves to its user. Standard input is kubeadm's configuration.
cat >/etc/kubeadm.yaml
mkdir -p /etc/containerd /etc/cni/net.d /opt/cni/bin /etc/kubernetes/manifests /etc/systemd/system/containerd.service.d
for plugin in bridge host-local loopback portmap; do cp /usr/lib/cni/$plugin /opt/cni/bin; done

# A kube-proxy that is not privileged cannot set the last itself.
cat >/etc/sysctl.d/k8s.conf <<'END'
net.ipv4.ip_forward = 1
net.bridge.bridge-nf-call-iptables = 1
net.ipv4.conf.all.route_localnet = 1
END

cat >/etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{{.PauseImage}}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
END
# Lab hosts have no systemd-sysctl.
cat >/etc/systemd/system/containerd.service.d/lab.conf <<'END'
[Service]
OOMScoreAdjust=
ExecStartPre=/usr/sbin/sysctl -q -e -p /etc/sysctl.d/k8s.conf
END
{{if .Bare}}
subnet=10.244.{{index .Address.As4 3}}
{{template "network.sh"}}
{{- end}}

# The kubelet fails and starts again until kubeadm has configured it.
systemctl daemon-reload
systemctl enable --quiet --now containerd kubelet
