// Command demo creates a cluster in the lab from a commit, adds a worker and removes another.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

func main() {
	// The lab has no way out, so modules must be fetched before it is entered.
	if _, err := drive.Program(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	os.Exit(lab.Main(run))
}

func story(t drive.T) {
	c := drive.New(t, "cp-1", "web-1", "web-2")
	show := func(message string) {
		c.Commit(message)
		fmt.Printf("$ git show\n%s\n\n$ keelson reconcile --once\n", c.Git("show", "--format=%h %s", "--unified=1"))
		pass := c.StartToKill(func(line string) (time.Duration, bool) {
			fmt.Println(line)
			return 0, false
		}, "reconcile", "--once").Exits(0)
		c.Whole()
		fmt.Printf("%s\n$ kubectl get nodes\n%s\n\n", pass.Output(), c.Kubectl("get", "nodes"))
	}
	c.Put(drive.Plane, "cp-1")
	c.Put(drive.Worker, "web-1")
	show("Create the cluster")
	c.Put(drive.Worker, "web-2")
	show("Add web-2")
	c.Drop("web-1")
	show("Remove web-1")
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := drive.Run(ctx, log.New(io.Discard, "", 0), story); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}
	return 0
}
