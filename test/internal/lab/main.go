package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/google/renameio/v2"
	"golang.org/x/term"
)

// The program runs three times over: outside the lab, as the first process of
// the lab's namespaces, and as that one's child. The middle stage exists
// because reaping orphans would steal the exit status of run's own children.
const (
	stageVariable = "KEELSON_LAB_STAGE"
	stageInit     = "init"
	stageInside   = "inside"
)

// Main calls run inside the lab and returns its exit code. It is meant for
// TestMain and for commands, and must come first in them: it starts the same
// program again, with the same arguments, in new network, mount and process
// namespaces. Whatever run starts is in those too, and ends with it.
//
// One lab runs on a machine at a time; Main waits for its turn.
func Main(run func() int) int {
	stage := runOutside
	switch os.Getenv(stageVariable) {
	case stageInside:
		return run()
	case stageInit:
		stage = runInit
	}
	code, err := stage()
	if err != nil {
		logf("%v", err)
		return max(code, 1)
	}
	return code
}

func runOutside() (code int, err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := Setup(ctx); err != nil {
		return 0, err
	}
	c, lock, err := takeMachine(ctx)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	defer func() { err = errors.Join(err, c.clearRun(context.WithoutCancel(ctx))) }()
	if err := c.createRun(); err != nil {
		return 0, err
	}

	cmd, err := again(stageInit)
	if err != nil {
		return 0, err
	}
	cmd.Env = append(cmd.Env, cacheVariable+"="+string(c))
	cmd.SysProcAttr = isolated()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	stopRelay, err := startRelayed(cmd)
	if err != nil {
		return 0, fmt.Errorf("make the lab's namespaces: %w; root needs CAP_SYS_ADMIN, which most containers lack", err)
	}
	defer stopRelay()
	if err := renameio.WriteFile(pidFile, []byte(strconv.Itoa(cmd.Process.Pid)), 0o600); err != nil {
		return 0, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return waitForCode(cmd)
}

func runInit() (int, error) {
	// What follows would damage the machine, were it done in the machine's namespaces.
	if os.Getpid() != 1 {
		return 0, fmt.Errorf("%s is the lab's own variable: unset it", stageVariable)
	}
	ctx := context.Background()
	if err := execute(ctx, "mount", "-t", "proc", "proc", "/proc"); err != nil {
		return 0, err
	}
	if err := createSegment(ctx); err != nil {
		return 0, err
	}
	cmd, err := again(stageInside)
	if err != nil {
		return 0, err
	}
	stopRelay, err := startRelayed(cmd)
	if err != nil {
		return 0, err
	}
	defer stopRelay()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, fmt.Errorf("wait for the lab's processes: %w", err)
		}
		if pid == cmd.Process.Pid {
			return exitCode(status), nil
		}
	}
}

// again prepares this same program, to run as the given stage.
func again(stage string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := foreground(self, os.Args[1:]...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), stageVariable+"="+stage)
	return cmd, nil
}

// foreground prepares a program that shares our terminal, and is ended by signals only.
func foreground(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), name, args...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}

// startRelayed starts cmd and passes our signals on to it, until stop is called.
func startRelayed(cmd *exec.Cmd) (stop func(), err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	stop = func() {
		signal.Stop(signals)
		close(signals)
	}
	if err := cmd.Start(); err != nil {
		stop()
		return nil, err
	}
	go func() {
		for s := range signals {
			// A terminal sends Ctrl-C to the child too, and a second one often means "abort".
			if s != os.Interrupt || !term.IsTerminal(int(os.Stdin.Fd())) {
				_ = cmd.Process.Signal(s) // fails only when it has already ended
			}
		}
	}()
	return stop, nil
}

func waitForCode(cmd *exec.Cmd) (int, error) {
	err := cmd.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitCode(exit.Sys().(syscall.WaitStatus)), nil
	}
	return 0, err
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
