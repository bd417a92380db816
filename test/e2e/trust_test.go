//go:build lab

package e2e

import (
	"keelson.dev/keelson/internal/ssh"
	"keelson.dev/keelson/test/internal/drive"
)

// fingerprintOf is what an operator would read on the machine's console.
func fingerprintOf(c *drive.Cluster, machine string) string {
	key, err := ssh.ParseHostKey(c.Machines[machine].HostKey())
	c.Must(err)
	return key.Fingerprint()
}
