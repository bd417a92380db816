package facts_test

import (
	"net/netip"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
)

const fitnessProbe = `machine 0123abcd
fitness
memory 8000000000
memory max
memory 2147483648
cgroups 2 cpuset cpu memory
disk 2049 4096 1000 300 250 /srv/my data
disk 20 4096 0 0 0 /sizeless
disk   /failed
listener State Recv-Q Send-Q Local Address:Port Peer Address:Port Process
listener LISTEN 0 128 0.0.0.0:22 0.0.0.0:* users:(("sshd",pid=5,fd=3))
listener LISTEN 0 128 [::]:22 [::]:* users:(("sshd",pid=5,fd=4))
listener LISTEN 0 4096 127.0.0.53%lo:53 0.0.0.0:*
listener LISTEN 0 4096 *:10250 *:* users:(("my server",pid=7,fd=3),("other",pid=8,fd=3))
listener LISTEN 0 50 [::ffff:127.0.0.1]:2379 *:*
other-route default via 198.51.100.1 dev eth0
other-route 198.51.100.0/24 dev eth0 proto kernel scope link src 198.51.100.11
other-route 192.0.2.7 via 198.51.100.1 dev eth0
other-route blackhole 10.244.1.0/26 proto bird
other-route
clock 1900000000
end
`

func TestFitness(t *testing.T) {
	host := expect.Must(facts.Parse(fitnessProbe))
	expect.Same(t, "0123abcd", host.MachineID)
	at, prefix := netip.MustParseAddrPort, netip.MustParsePrefix
	expect.Same(t, &facts.Fitness{
		Clock: time.Unix(1900000000, 0), Memory: 2 << 30, CgroupVersion: 2,
		Controllers: []string{"cpuset", "cpu", "memory"},
		Disks: map[string]facts.Disk{
			"/srv/my data": {ID: "2049", Size: 4096000, Free: 1228800, Available: 1024000},
		},
		Listeners: []facts.Listener{
			{At: at("0.0.0.0:22"), Program: "sshd"}, {At: at("127.0.0.53:53")},
			{At: at("0.0.0.0:10250"), Program: "my server"}, {At: at("127.0.0.1:2379")},
		},
		Routes: []facts.Route{
			{To: prefix("198.51.100.0/24"), Device: "eth0"},
			{To: prefix("192.0.2.7/32"), Via: netip.MustParseAddr("198.51.100.1"), Device: "eth0"},
			{To: prefix("10.244.1.0/26")},
		},
	}, host.Fitness)
}
