//go:build !linux

package ssh

import "syscall"

// Only Linux lets a program ask for an acknowledgement at once.
func acknowledge(syscall.RawConn) {}
