package lab

import (
	"context"
	_ "embed"
	"strings"

	"keelson.dev/keelson/internal/quote"
)

// The faults in this file are made inside a host, so its next boot ends them too.

//go:embed scripts/fill.sh
var fillScript string

// FillDisk makes writes below a directory fail with ENOSPC until FreeDisk, and returns the directory, which is
// /opt where the host lacks the one named. As on a copy-on-write file system, deletions fail too.
// Files that are open already can still be written. It takes no room on the machine's disk.
func (h *Host) FillDisk(ctx context.Context, directory string) (string, error) {
	filled, err := h.Run(ctx, "folder="+quote.Shell(directory)+"\n"+fillScript)
	return strings.TrimSpace(filled), err
}

// FreeDisk undoes as much of FillDisk as was done.
func (h *Host) FreeDisk(ctx context.Context) error {
	_, err := h.Run(ctx,
		`while point=$(findmnt -rn -S full -o TARGET | tail -n 1); [ -n "$point" ]; do umount --lazy "$point"; done`)
	return err
}

const resetSSH = "INPUT -p tcp --dport 22 -j REJECT --reject-with tcp-reset"

// CutSSH waits a second for a command to run under sudo, and reports whether one did. From that moment
// until RestoreSSH, clients of sshd get a reset. The host's end hears nothing, so the command runs on.
func (h *Host) CutSSH(ctx context.Context) (bool, error) {
	cut, err := h.Run(ctx, `if timeout 1 sh -c 'until pgrep -x sudo >/dev/null; do sleep 0.01; done'; `+
		`then iptables -w -I `+resetSSH+`; echo cut; fi`)
	return cut != "", err
}

// RestoreSSH undoes CutSSH.
func (h *Host) RestoreSSH(ctx context.Context) error {
	_, err := h.Run(ctx, "while iptables -w -C "+resetSSH+" 2>/dev/null; do iptables -w -D "+resetSSH+"; done")
	return err
}
