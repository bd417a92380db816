package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"keelson.dev/keelson/internal/expect"
)

func TestAnImportRecordsANewHostKeyOnlyWhenAPersonAgrees(t *testing.T) {
	b, key := newWorkbench(t), newSigner()
	b.write(".ssh/config", fmt.Appendf(nil, "Host *\nHostName 127.0.0.1\nPort %d\n", presenting(t, key).Port))
	b.write(".ssh/known_hosts", nil)
	known := func() bool { return len(expect.Must(os.ReadFile(b.path(".ssh/known_hosts")))) > 0 }

	code, said := b.run("import kubeadm cp-1 --yes")
	if code != exitRefused || !strings.Contains(said, "--accept-new-host-keys") || known() {
		t.Errorf("without a terminal, it ends with %d:\n%s", code, said)
	}

	d := startDialogue(t, b.dir, "import", "kubeadm", "cp-1", "--yes")
	d.sees(ssh.FingerprintSHA256(key.PublicKey()))
	d.answers(`Type "yes" to go on: `, "yes\n")
	// The server gives no shell.
	d.ends(exitFailed, "keelson: ")
	expect.Same(t, true, known())
}
