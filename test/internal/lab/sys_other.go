//go:build !linux

package lab

import "syscall"

// These let the package compile elsewhere, where checkMachine refuses to go on.

func detached() *syscall.SysProcAttr { return nil }
func isolated() *syscall.SysProcAttr { return nil }
func joinNamespaces(int) error       { return checkMachine() }
func hostCapabilities() []string     { return nil }
func unmount(string) error           { return checkMachine() }
