//go:build lab

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"strings"

	"keelson.dev/keelson/test/internal/drive"
)

// reimageHook gives a hook that has the lab reinstall a host, and prints the new host key.
func reimageHook(c *drive.Cluster) string {
	ctx := c.Context()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	c.Must(err)
	c.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			name, _ := bufio.NewReader(conn).ReadString('\n')
			if host := c.Machines[strings.TrimSpace(name)]; host != nil {
				// Without a key, the pass fails and shows this text.
				if err := host.Reinstall(ctx); err != nil {
					fmt.Fprintln(conn, err)
				} else {
					fmt.Fprintln(conn, host.HostKey())
				}
			}
			conn.Close()
		}
	}()
	c.Env = append(c.Env, "KEELSON_ALLOW_LOCAL_HOOKS=true")
	c.Write("reimage.sh", fmt.Sprintf("#!/bin/bash -e\nexec 3<>/dev/tcp/127.0.0.1/%d\necho \"$KEELSON_HOST\" >&3\n"+
		"cat <&3\n", listener.Addr().(*net.TCPAddr).Port))
	return "hooks: [{name: reinstall, when: reimage, where: local, script: reimage.sh, timeout: 2m}]"
}
