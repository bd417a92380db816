package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kevinburke/ssh_config"
)

const (
	maxIncludeDepth = 8
	// The library reads included files itself, and gives up on a Match that it
	// does not know. Under this name it hands the directive to us instead.
	includeKeyword = "keelsoninclude"
	byteOrderMark  = "\ufeff"
)

var (
	includeLine = regexp.MustCompile(`(?im)^[ \t]*include[ \t=]+`)
	matchLine   = regexp.MustCompile(`(?im)^[ \t]*match[ \t=]+[^#\n]*`)
	word        = regexp.MustCompile(`"[^"]*"|\S+`)
)

// configFile is an OpenSSH client config. It is read for each new connection.
type configFile struct{ path, home string }

// settings holds, by lower-case keyword, the values that apply to one host. The first wins.
type settings map[string][]string

func (s settings) first(keyword string) string {
	if values := s[keyword]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func openConfig(path, home string) (configFile, error) {
	if path != "" {
		path = expandHome(path, home)
		if _, err := os.Stat(path); err != nil {
			return configFile{}, fmt.Errorf("read the SSH config: %w", err)
		}
	} else if home != "" {
		path = filepath.Join(home, ".ssh", "config")
	}
	return configFile{path: path, home: home}, nil
}

func (c configFile) lookup(alias string) (settings, error) {
	found := settings{}
	if c.path == "" {
		return found, nil
	}
	return found, c.collect(c.path, alias, found, 0)
}

func (c configFile) collect(path, alias string, found settings, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("SSH config %s: Include is nested too deeply; look for a file that includes itself", path)
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the SSH config: %w", err)
	}
	text = includeLine.ReplaceAllLiteral(bytes.TrimPrefix(text, []byte(byteOrderMark)), []byte(includeKeyword+" "))
	parsed, err := ssh_config.DecodeBytes(matchLine.ReplaceAllFunc(text, matchAsHost))
	if err != nil {
		return fmt.Errorf("SSH config %s: %w", path, err)
	}
	for _, block := range parsed.Hosts {
		if !block.Matches(alias) {
			continue
		}
		for _, node := range block.Nodes {
			pair, ok := node.(*ssh_config.KV)
			if !ok {
				continue
			}
			if keyword := strings.ToLower(pair.Key); keyword != includeKeyword {
				found[keyword] = append(found[keyword], strings.TrimSpace(pair.Value))
			} else if err := c.include(pair.Value, alias, found, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c configFile) include(patterns, alias string, found settings, depth int) error {
	for _, pattern := range words(patterns) {
		if pattern = expandHome(pattern, c.home); !filepath.IsAbs(pattern) {
			pattern = filepath.Join(c.home, ".ssh", pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return fmt.Errorf("SSH config: Include %s: %w", pattern, err)
		}
		for _, path := range paths {
			if err := c.collect(path, alias, found, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

// matchAsHost turns a Match line into a Host line: one that matches nothing,
// unless the condition is on the host's name alone.
func matchAsHost(line []byte) []byte {
	fields := words(strings.Replace(string(line), "=", " ", 1))[1:]
	switch {
	case len(fields) == 1 && strings.EqualFold(fields[0], "all"):
		return []byte("Host * ")
	case len(fields) == 2 && (strings.EqualFold(fields[0], "host") || strings.EqualFold(fields[0], "originalhost")):
		return []byte("Host " + strings.ReplaceAll(fields[1], ",", " ") + " ")
	}
	return []byte("Host !* ")
}

func words(text string) []string {
	found := word.FindAllString(text, -1)
	for i := range found {
		found[i] = strings.Trim(found[i], `"`)
	}
	return found
}

func expandHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
		return filepath.Join(home, rest)
	}
	return path
}
