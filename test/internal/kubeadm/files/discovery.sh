# Prints the file by which hosts find the cluster. Discovery by token would wait for
# the controller manager to sign cluster-info, and look only every five seconds.
cat <<END
apiVersion: v1
kind: Config
clusters:
  # kubeadm looks for the cluster that has no name.
  - name: ""
    cluster:
      server: https://{{.Endpoint}}:6443
      certificate-authority-data: $(base64 -w 0 /etc/kubernetes/pki/ca.crt)
END
