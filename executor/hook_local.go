package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// runLocally runs a hook beside Keelson, and returns the end of its output.
func runLocally(ctx context.Context, text string, env []string, timeout time.Duration) (string, error) {
	dir, err := os.MkdirTemp("", "keelson-hook-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "hook")
	if err := os.WriteFile(program, []byte(text), 0o600); err != nil {
		return "", err
	}
	// The output goes to a file, so that what a hook leaves running does not keep Keelson waiting.
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return "", err
	}
	defer output.Close()

	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The first line is read here, as the kernel would read it, because the folder may forbid programs.
	first, _, _ := strings.Cut(strings.TrimPrefix(text, "#!"), "\n")
	interpreter, argument, _ := strings.Cut(strings.TrimSpace(first), " ")
	args := slices.DeleteFunc([]string{strings.TrimSpace(argument), program}, func(arg string) bool { return arg == "" })
	command := exec.CommandContext(limited, interpreter, args...)
	// Keelson's own variables hold passwords and the commit's secrets.
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "KEELSON_") })
	command.Env, command.Stdout, command.Stderr = slices.Concat(inherited, env), output, output
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err = command.Run()
	if exit := (*exec.ExitError)(nil); limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("it ran past its timeout of %s", timeout)
	} else if errors.As(err, &exit) && exit.Exited() {
		err = fmt.Errorf("it ended with status %d", exit.ExitCode())
	}
	return endOf(output), err
}

// endOf gives what can be read; the hook's status does not depend on it.
func endOf(file *os.File) string {
	const size = 4 * keptOutput
	length, _ := file.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(file, max(0, length-size), size))
	return string(end)
}
