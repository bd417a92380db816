package ssh

import (
	"fmt"
	"io"
	"strings"
	"time"
)

// sudoHold is how long a refused password is not tried again on a connection.
// Three failures within 15 minutes lock an account under pam_faillock's defaults.
const sudoHold = 15 * time.Minute

func (r *run) onPrompt() {
	r.prompts++
	if r.prompts == 1 {
		close(r.prompted)
		return
	}
	r.conn.holdSudo()
	r.fail(wrongPassword(r.conn.hop))
}

// answerSudo gives the password if sudo asks, and waits for the root shell.
// Sent any sooner, the script's lines would be taken for more passwords.
func (r *run) answerSudo() bool {
	for prompted := r.prompted; ; prompted = nil {
		select {
		case <-prompted:
			_, _ = io.WriteString(r.session, r.password+"\n")
		case <-r.begun:
			return true
		case <-r.finished:
			return false
		}
	}
}

func (r *run) sudoError() error {
	h, said := r.conn.hop, r.stderr.before.String()
	remedy := fmt.Sprintf("let %s run all commands in sudoers, or log in as root", h.user)
	switch {
	case r.exitStatus == 127:
		remedy = "install sudo, or log in as root"
	case strings.Contains(said, "must have a tty"):
		remedy = fmt.Sprintf("sudoers sets requiretty, and Keelson uses no terminal: add `Defaults:%s !requiretty`",
			h.user)
	case strings.Contains(said, "password is required"), strings.Contains(said, "authentication is required"):
		remedy = fmt.Sprintf("set KEELSON_SUDO_PASSWORD, or add `%s ALL=(ALL) NOPASSWD: ALL` to sudoers", h.user)
	case strings.Contains(said, "incorrect password"):
		r.conn.holdSudo()
		return wrongPassword(h)
	}
	return fmt.Errorf("%w: sudo failed for %s (%q); %s", ErrSudo, h, said, remedy)
}

func wrongPassword(h hop) error {
	return fmt.Errorf("%w: sudo refused the password of %s; correct KEELSON_SUDO_PASSWORD", ErrSudo, h)
}

func (c *connection) holdSudo() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sudoRefused = time.Now()
}

func (c *connection) sudoHeld() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.sudoRefused) < sudoHold
}
