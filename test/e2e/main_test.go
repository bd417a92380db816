//go:build lab

// Package e2e tests the keelson program on the lab's hosts. Each test keeps one
// cluster through a story, because a cluster takes too long to make for one check.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"

	"keelson.dev/keelson/internal/snapshot/seaweedtest"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func TestMain(m *testing.M) {
	// The lab has no way out, so what needs the network comes first.
	_, built := drive.Program()
	_, installed := seaweedtest.Install(context.Background())
	if err := errors.Join(built, installed); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(lab.Main(m.Run))
}

// chapter runs one part of a story, and ends the story if it stops short: later parts build on it.
func chapter(t *testing.T, c *drive.Cluster, name string, run func(t *testing.T)) {
	t.Helper()
	stoppedShort := false
	t.Run(name, func(part *testing.T) {
		stoppedShort = true
		c.T = part
		defer func() { c.T = t }()
		run(part)
		stoppedShort = false
	})
	if stoppedShort {
		t.FailNow()
	}
}

// ageKey gives a recipient, and the file with its identity.
func ageKey(c *drive.Cluster) (recipient, file string) {
	identity, err := age.GenerateX25519Identity()
	c.Must(err)
	file = filepath.Join(c.TempDir(), "key")
	c.Must(os.WriteFile(file, []byte(identity.String()), 0o600))
	return identity.Recipient().String(), file
}
