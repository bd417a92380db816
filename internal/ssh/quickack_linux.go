package ssh

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// acknowledge sends the TCP acknowledgement that the kernel would hold back for 40 ms. Until its
// first command, sshd sends no small packet while another is unacknowledged, so that command would wait.
func acknowledge(socket syscall.RawConn) {
	_ = socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
}
