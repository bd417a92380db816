# Kubespray points each kubelet at its own host.
sed -i 's|server:.*|server: https://{{if .Plane}}127.0.0.1{{else}}localhost{{end}}:6443|' /etc/kubernetes/kubelet.conf
systemctl restart kubelet
