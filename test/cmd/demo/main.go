// Command demo creates a cluster in the lab from a commit, adds a worker and removes another.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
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
	c := &console{ctx: ctx}
	c.try(func() { story(c) })
	for _, cleanup := range slices.Backward(c.cleanups) {
		c.try(cleanup)
	}
	return c.code
}

// console stands in for a test.
type console struct {
	ctx      context.Context
	cleanups []func()
	code     int
}

// try runs what Fatalf may end.
func (*console) try(work func()) {
	var group sync.WaitGroup
	group.Go(work)
	group.Wait()
}

func (*console) Helper()                    {}
func (*console) Logf(string, ...any)        {}
func (c *console) Context() context.Context { return c.ctx }
func (c *console) Cleanup(do func())        { c.cleanups = append(c.cleanups, do) }

func (c *console) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "demo: "+format+"\n", args...)
	c.code = 1
	runtime.Goexit()
}

func (c *console) TempDir() string {
	dir, err := os.MkdirTemp("", "keelson-demo-")
	if err != nil {
		c.Fatalf("%v", err)
	}
	c.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
