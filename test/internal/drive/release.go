package drive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// FirstRelease is the commit of the oldest Keelson whose clusters every later one must take over.
const FirstRelease = "515b2e620f7b703c88aec5eafab96a6de0cafb39"

// BuildRelease builds keelson as it was at a commit of this repository, given by its full hash, and returns its path.
// The program is kept, so only the first call on a machine needs the network, for that commit's modules.
func BuildRelease(commit string) (string, error) {
	top, err := runIn(".", "git", "rev-parse", "--show-toplevel")
	if err == nil {
		_, err = runIn(top, "git", "cat-file", "-e", commit+"^{commit}")
	}
	if err != nil {
		return "", fmt.Errorf("this checkout lacks commit %s; in a shallow clone, run `git fetch --unshallow`: %w",
			commit, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	releases := filepath.Join(cache, "keelson-lab", "releases")
	program := filepath.Join(releases, "keelson-"+commit)
	if _, err := os.Stat(program); !errors.Is(err, fs.ErrNotExist) {
		return program, err
	}
	if err := os.MkdirAll(releases, 0o755); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(releases, "source")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	for _, command := range [][]string{
		{"git", "-C", top, "archive", "--output", filepath.Join(source, "source.tar"), commit},
		{"tar", "-xf", "source.tar"},
		{"env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", "built", "./cmd/keelson"},
	} {
		if _, err := runIn(source, command[0], command[1:]...); err != nil {
			return "", fmt.Errorf("build keelson at %s: %w", commit, err)
		}
	}
	return program, os.Rename(filepath.Join(source, "built"), program)
}

func runIn(dir, name string, args ...string) (string, error) {
	command := exec.CommandContext(context.Background(), name, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}
