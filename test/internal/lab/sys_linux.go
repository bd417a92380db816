package lab

import (
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// detached keeps a child away from the terminal's signals, and ends it with us.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// isolated makes a child the first process of new namespaces. When it dies, as
// it does with us, the kernel kills all the others.
func isolated() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		// As an unshare flag, this also makes every mount private.
		Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
	}
}

// joinNamespaces moves the calling goroutine, for good, into the namespaces of a process.
func joinNamespaces(pid int) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	// A thread that shares its working directory may not change mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return fmt.Errorf("unshare: %w", err)
	}
	// The mount namespace goes last, since it brings another /proc.
	for _, kind := range []string{"net", "pid", "mnt"} {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
		if err != nil {
			return err
		}
		err = unix.Setns(int(namespace.Fd()), 0)
		namespace.Close()
		if err != nil {
			return fmt.Errorf("join the lab's %s namespace: %w", kind, err)
		}
	}
	return os.Chdir(dir)
}

// inBoundingSet reports whether this process may hand on a capability.
func inBoundingSet(capability int) bool {
	held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, uintptr(capability), 0, 0, 0)
	return err == nil && held == 1
}

// hostCapabilities lists those that we hold, less those that reach the real machine.
func hostCapabilities() []string {
	var names []string
	for number, name := range []string{
		unix.CAP_CHOWN: "CHOWN", unix.CAP_DAC_OVERRIDE: "DAC_OVERRIDE", unix.CAP_DAC_READ_SEARCH: "DAC_READ_SEARCH",
		unix.CAP_FOWNER: "FOWNER", unix.CAP_FSETID: "FSETID", unix.CAP_KILL: "KILL",
		unix.CAP_SETGID: "SETGID", unix.CAP_SETUID: "SETUID", unix.CAP_SETPCAP: "SETPCAP", unix.CAP_SETFCAP: "SETFCAP",
		unix.CAP_NET_BIND_SERVICE: "NET_BIND_SERVICE", unix.CAP_NET_BROADCAST: "NET_BROADCAST",
		unix.CAP_NET_ADMIN: "NET_ADMIN", unix.CAP_NET_RAW: "NET_RAW",
		unix.CAP_IPC_LOCK: "IPC_LOCK", unix.CAP_IPC_OWNER: "IPC_OWNER",
		unix.CAP_SYS_CHROOT: "SYS_CHROOT", unix.CAP_SYS_PTRACE: "SYS_PTRACE", unix.CAP_SYS_ADMIN: "SYS_ADMIN",
		unix.CAP_SYS_NICE: "SYS_NICE", unix.CAP_SYS_RESOURCE: "SYS_RESOURCE", unix.CAP_SYS_TTY_CONFIG: "SYS_TTY_CONFIG",
		unix.CAP_LINUX_IMMUTABLE: "LINUX_IMMUTABLE", unix.CAP_MKNOD: "MKNOD", unix.CAP_LEASE: "LEASE",
		unix.CAP_AUDIT_WRITE: "AUDIT_WRITE", unix.CAP_PERFMON: "PERFMON", unix.CAP_BPF: "BPF",
		unix.CAP_CHECKPOINT_RESTORE: "CHECKPOINT_RESTORE",
	} {
		if name != "" && inBoundingSet(number) {
			names = append(names, "CAP_"+name)
		}
	}
	return names
}

func unmount(path string) error { return unix.Unmount(path, unix.MNT_DETACH) }
