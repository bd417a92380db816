// Command lab runs Keelson's lab by hand, for trying and debugging. It is a
// thin front for the lab package, and must not know how hosts are made.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"keelson.dev/keelson/test/internal/lab"
)

const usage = `Usage:
  lab check             name what this machine lacks
  lab setup             install and cache what the lab needs
  lab setup-vm          the same, and what virtual machines need
  lab up NAME...        start hosts, and keep them until interrupted
  lab exec CMD...       run a command on the running lab's network
  lab on NAME CMD...    run a command as root on a host
  lab host NAME ACTION  off, on, reinstall, cut or reconnect a host of "lab up"
  lab clean             remove what a killed lab left

The lab needs Linux and root. See docs/lab.md.
`

func main() {
	if len(os.Args) < 2 {
		fmt.Fprint(os.Stderr, usage)
		os.Exit(2)
	}
	os.Exit(run(os.Args[1], os.Args[2:]))
}

func run(verb string, args []string) int {
	switch {
	case verb == "check" && len(args) == 0:
		return untilSignalled(lab.Check)
	case verb == "setup-vm" && len(args) == 0:
		return untilSignalled(lab.SetupVMs)
	case verb == "setup" && len(args) == 0:
		return untilSignalled(lab.Setup)
	case verb == "up" && len(args) > 0:
		return lab.Main(func() int {
			return untilSignalled(func(ctx context.Context) error { return up(ctx, args) })
		})
	case verb == "exec" && len(args) > 0:
		return report(lab.Exec(args[0], args[1:]...))
	case verb == "on" && len(args) > 1:
		return report(lab.ExecOn(args[0], args[1:]...))
	case verb == "host" && len(args) == 2:
		return untilSignalled(func(ctx context.Context) error {
			return send(ctx, order{Host: args[0], Action: args[1]})
		})
	case verb == "clean" && len(args) == 0:
		return untilSignalled(lab.Clean)
	case verb == "help" || verb == "-h" || verb == "--help":
		fmt.Print(usage)
		return 0
	}
	fmt.Fprint(os.Stderr, usage)
	return 2
}

func untilSignalled(work func(context.Context) error) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return report(0, work(ctx))
}

func report(code int, err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return code
}
