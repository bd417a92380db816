# A network plugin with ranges of its own. A Node's follows from its address, so each knows all routes in advance,
# for the 32 addresses around the first host's.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: lab-network, namespace: kube-system}
spec:
  selector: {matchLabels: {app: lab-network}}
  template:
    metadata: {labels: {app: lab-network}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
        - name: routes
          image: {{.BusyboxImage}}
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /etc/cni/net.d}]
          env: [{name: OWN, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -ec
            - |
              first=$(({{index .Endpoint.As4 2}} * 256 + {{index .Endpoint.As4 3}} - 8))
              for i in $(seq 0 31); do
                address=10.77.$(((first + i) / 256)).$(((first + i) % 256))
                range={{if .Kubespray}}10.233.$((64 + i)){{else}}10.244.$i{{end}}
                if [ $address = "$OWN" ]; then subnet=$range; else ip route replace $range.0/24 via $address; fi
              done
              {{template "network.sh"}}
              exec sleep 2147483647
