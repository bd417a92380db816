//go:build lab

package cephtest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// tree is the directory in which the lab unpacked Debian's packages, with all that they depend on.
type tree string

func findTree() (tree, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cmp.Or(os.Getenv("KEELSON_LAB_CACHE"), filepath.Join(base, "keelson-lab")), "ceph")
	if _, err := os.Stat(dir); err != nil {
		return "", fmt.Errorf("find Ceph: %w; run `make lab`", err)
	}
	return tree(dir), nil
}

func (t tree) path(name string) string { return filepath.Join(string(t), name) }
func (t tree) libraries() string       { return t.path("usr/lib/x86_64-linux-gnu") }

// command runs a program under the tree's own loader and libraries, whatever the machine's are.
func (c *Cluster) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	system := c.tree.path("lib/x86_64-linux-gnu")
	libraries := strings.Join([]string{system, c.tree.libraries(), c.tree.libraries() + "/ceph"}, ":")
	cmd := exec.CommandContext(ctx, system+"/ld-linux-x86-64.so.2",
		append([]string{"--library-path", libraries, c.tree.path("usr/bin/" + program)}, args...)...)
	cmd.Dir = c.dir
	cmd.Env = []string{
		"CEPH_CONF=" + c.path("ceph.conf"), "HOME=" + c.dir, "PATH=" + c.tree.path("usr/bin"),
		"PYTHONHOME=" + c.tree.path("usr"),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Result is what a program wrote, and its exit code.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func capture(ctx context.Context, cmd *exec.Cmd) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		err = nil
	}
	if err != nil {
		err = errors.Join(err, context.Cause(ctx))
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, err
}

// succeeded makes an error of an exit code.
func succeeded(result Result, err error) (string, error) {
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("exit %d: %s", result.Code, strings.TrimSpace(result.Stderr))
	}
	return result.Stdout, err
}

func (c *Cluster) tool(ctx context.Context, input []byte, program string, args ...string) (string, error) {
	cmd := c.command(ctx, program, args...)
	cmd.Stdin = bytes.NewReader(input)
	output, err := succeeded(capture(ctx, cmd))
	if err != nil {
		return output, fmt.Errorf("%s %s: %w", program, strings.Join(args, " "), err)
	}
	return output, nil
}

// Run runs the ceph program. An error means that it did not run to its end.
func (c *Cluster) Run(ctx context.Context, args ...string) (Result, error) {
	return capture(ctx, c.command(ctx, "python3", append([]string{c.tree.path("usr/bin/ceph")}, args...)...))
}

// Output is Run for a command that must succeed.
func (c *Cluster) Output(ctx context.Context, args ...string) (string, error) {
	output, err := succeeded(c.Run(ctx, args...))
	if err != nil {
		return output, fmt.Errorf("ceph %s: %w", strings.Join(args, " "), err)
	}
	return output, nil
}

// Put writes an object.
func (c *Cluster) Put(ctx context.Context, pool, object string, data []byte) error {
	_, err := c.tool(ctx, data, "rados", "--pool", pool, "put", object, "-")
	return err
}

// Get reads an object. It waits for as long as the object's placement group is inactive.
func (c *Cluster) Get(ctx context.Context, pool, object string) ([]byte, error) {
	data, err := c.tool(ctx, nil, "rados", "--pool", pool, "get", object, "-")
	return []byte(data), err
}
