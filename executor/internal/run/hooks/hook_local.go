package hooks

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
	"time"

	"keelson.dev/keelson/internal/watchdog"
)

// earlierRunLimit is how long a hook waits for the watchdog of a killed Keelson's hook. It is part of hookGrace.
const earlierRunLimit = 30 * time.Second

// runLocally runs a hook beside Keelson, and returns the end of its output.
func runLocally(ctx context.Context, text string, env []string, timeout time.Duration) (string, error) {
	waiting, cancel := context.WithTimeout(ctx, earlierRunLimit)
	defer cancel()
	workspace, err := watchdog.NewWorkspace(waiting, subjectOf(env))
	if err != nil {
		return "", err
	}
	defer workspace.Close()
	program := filepath.Join(workspace.Dir, "hook")
	if err := os.WriteFile(program, []byte(text), 0o600); err != nil {
		return "", err
	}
	// The output goes to a file, so that what a hook leaves running does not keep Keelson waiting.
	output, err := os.Create(filepath.Join(workspace.Dir, "output"))
	if err != nil {
		return "", err
	}
	defer output.Close()
	// It may hold secrets, and a file without a name outlasts no kill.
	if err := os.Remove(output.Name()); err != nil {
		return "", err
	}

	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The first line is read here, as the kernel would read it, because the directory may forbid programs.
	first, _, _ := strings.Cut(strings.TrimPrefix(text, "#!"), "\n")
	interpreter, argument, _ := strings.Cut(strings.TrimSpace(first), " ")
	args := slices.DeleteFunc([]string{strings.TrimSpace(argument), program}, func(arg string) bool {
		return arg == ""
	})
	command := exec.CommandContext(limited, interpreter, args...)
	// Keelson's own environment variables hold passwords and the commit's secrets.
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "KEELSON_") })
	command.Env = slices.Concat(inherited, env)
	command.Stdout = output
	command.Stderr = output
	err = workspace.Run(command, timeout)
	if exit := (*exec.ExitError)(nil); err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("it ran past its timeout of %s", timeout)
	} else if errors.As(err, &exit) && exit.Exited() {
		err = fmt.Errorf("it ended with status %d", exit.ExitCode())
	}
	return endOf(output), err
}

// subjectOf names the host that a hook runs for. A host's hooks run one at a time.
func subjectOf(env []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name != "KEELSON_CLUSTER" && name != "KEELSON_HOST" && name != "KEELSON_ADDRESS"
	}), "\n")
}

// endOf gives what can be read; the hook's status does not depend on it.
func endOf(file *os.File) string {
	length, _ := file.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(file, max(0, length-readOutput), readOutput))
	return string(end)
}
