# Deploys kubeadm's add-ons, and the network plugin from standard input.
export KUBECONFIG=/etc/kubernetes/admin.conf
k() { kubectl --cache-dir /run/kubectl --namespace kube-system "$@"; }
addon() { kubeadm init phase addon "$@" --config /etc/kubeadm.yaml; }

addon kube-proxy </dev/null
# Lab hosts run no privileged pod.
k patch daemonset kube-proxy --type json --patch '[{"op": "replace",
  "path": "/spec/template/spec/containers/0/securityContext", "value": {"capabilities": {"add": ["NET_ADMIN"]}}}]'
{{- if .Kubespray}}
k get configmap kube-proxy -o yaml | sed 's|server:.*|server: https://127.0.0.1:6443|' | k replace -f -
k delete pods -l k8s-app=kube-proxy --force
addon coredns --print-manifest </dev/null | sed 's/^  name: kube-dns$/  name: coredns/; s/10\.233\.0\.10/10.233.0.3/; /resourceVersion/d' | k apply -f -
{{- else}}
addon coredns </dev/null
{{- end}}

# The lab's CoreDNS is older than the cache's option "disable". Its pods wait for the network.
corefile=$(k get configmap coredns -o 'jsonpath={.data.Corefile}' | sed '/cache 30 {/,/}/c\    cache 30' | sed 's/$/\\n/' | tr -d '\n')
k patch configmap coredns --field-manager kubeadm --patch "{\"data\": {\"Corefile\": \"$corefile\"}}"
k apply -f -
