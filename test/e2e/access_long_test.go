//go:build lab && long

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// TestLongKeysStayGuarded follows a cluster's keys from its creation to a backup, and its host's key through a
// reinstall.
func TestLongKeysStayGuarded(t *testing.T) {
	c := drive.New(t, "solo")
	c.Put(drive.All, "solo")
	c.Commit("create the cluster")
	recipient, identity := ageKey(c)

	c.Once(0, "--age-identity", identity)
	secrets, err := filepath.Glob(filepath.Join(c.State, "secrets", "[^_]*"))
	c.Must(err)
	equal(t, "there are keys and a copy of the commit", len(secrets) >= 2, true)
	for _, name := range secrets {
		content, err := os.ReadFile(name)
		c.Must(err)
		equal(t, name+" is encrypted", strings.HasPrefix(string(content), "age-encryption.org/v1\n"), true)
	}
	c.Start("kubeconfig").Exits(1, "--age-identity")
	c.Env = append(c.Env, "KEELSON_AGE_IDENTITY="+identity)
	c.Settled()

	backup := filepath.Join(t.TempDir(), "backup.age")
	c.Start("state", "backup", backup, "--age-recipient", recipient).Exits(0)
	c.Write("other.yaml",
		strings.Replace(c.File(), c.Machines["solo"].Address.String(), "127.0.0.1, internalAddress: 10.0.0.1", 1))
	c.Commit("describe another cluster of the same name")
	c.Start("destroy", "--yes", "--path", "other.yaml").Exits(3, "different clusters")
	c.Settled()

	c.Each((*lab.Host).Reinstall, "solo")
	c.Start("trust", "solo", "--yes").Exits(3, "has changed", "old: SHA256:", "new: "+fingerprintOf(c, "solo"))
	c.Start("trust", "solo", "--fingerprint", fingerprintOf(c, "solo")).Exits(0)
}
