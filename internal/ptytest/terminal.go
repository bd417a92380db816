// Package ptytest runs a program on a real terminal, for tests.
package ptytest

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/creack/pty"
)

// Terminal is a keyboard to write to, and a screen to read from.
type Terminal struct{ master *os.File }

// Start starts the command on a terminal of its own.
func Start(command *exec.Cmd) (Terminal, error) {
	master, err := pty.StartWithSize(command, &pty.Winsize{Cols: 110, Rows: 40})
	return Terminal{master}, err
}

// Read fails once the program has closed the terminal, and all that it wrote has been read.
func (t Terminal) Read(buffer []byte) (int, error) {
	n, err := t.master.Read(buffer)
	if errors.Is(err, syscall.EIO) {
		// Linux looks for output first and for a closed terminal second, and so misses what
		// a program wrote between the two as it ended. A read that begins after the end sees it all.
		return t.master.Read(buffer)
	}
	return n, err
}

// Type presses keys.
func (t Terminal) Type(keys string) error {
	_, err := t.master.WriteString(keys)
	return err
}

// Close hangs up.
func (t Terminal) Close() error { return t.master.Close() }
