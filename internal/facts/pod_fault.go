package facts

// PodFault breaks pods on a Node whose services are healthy, and is not Keelson's to repair. The zero value is none.
type PodFault string

// The faults.
const (
	NoResolvConf  PodFault = "no-resolv-conf"
	PrivateMounts PodFault = "private-mounts"
)

// Explain gives nothing for no fault.
func (f PodFault) Explain() (problem, remedy string) {
	switch f {
	case NoResolvConf:
		return "its resolv.conf is missing, so no pod starts",
			"put /etc/resolv.conf back, or name another file in the kubelet's resolvConf"
	case PrivateMounts:
		return "the kubelet has a mount namespace of its own, so pods' tokens, Secrets and volumes are empty",
			"drop PrivateTmp, ProtectSystem and their like from what `systemctl cat kubelet` shows, restart it, " +
				"and delete the pods that have started since"
	}
	return "", ""
}
