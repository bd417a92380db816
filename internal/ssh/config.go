package ssh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kevinburke/ssh_config"

	"keelson.dev/keelson/internal/input"
)

const (
	maxIncludeDepth = 8
	// The library gives up on a Match that it does not know, and reads patterns
	// unlike OpenSSH. Behind this prefix it hands such lines to us instead.
	ownPrefix = "keelson"
)

var (
	ownLine  = regexp.MustCompile(`(?im)^[ \t]*(host|match|include)\b`)
	variable = regexp.MustCompile(`\$\{\w+\}`)
	word     = regexp.MustCompile(`(?:"[^"]*"|[^\s"])+`)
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

func (s settings) add(keyword string, pair *ssh_config.KV) {
	switch keyword {
	case "userknownhostsfile", "globalknownhostsfile":
		// The first line names all the files.
		if s[keyword] == nil {
			s[keyword] = arguments(pair)
		}
		return
	case "proxyjump", "proxycommand":
		// Whichever comes first shuts out the other, even if it says none.
		if s["proxyjump"] != nil || s["proxycommand"] != nil {
			return
		}
	}
	s[keyword] = append(s[keyword], strings.TrimSpace(pair.Value))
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
	text, err := input.ReadFile(path, input.Small)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the SSH config: %w", err)
	}
	parsed, err := ssh_config.DecodeBytes(ownLine.ReplaceAll(input.Text(text), []byte(ownPrefix+"$1")))
	if err != nil {
		return fmt.Errorf("SSH config %s: %w", path, err)
	}
	applies := true
	// Having seen no Host line, the library has made one block of the file.
	for _, node := range parsed.Hosts[0].Nodes {
		pair, ok := node.(*ssh_config.KV)
		if !ok {
			continue
		}
		switch keyword := strings.ToLower(pair.Key); {
		case keyword == ownPrefix+"host":
			applies = Matches(arguments(pair), alias)
		case keyword == ownPrefix+"match":
			applies = meets(arguments(pair), alias)
		case !applies:
		case keyword == ownPrefix+"include":
			if err := c.include(arguments(pair), alias, found, depth+1); err != nil {
				return err
			}
		default:
			found.add(keyword, pair)
		}
	}
	return nil
}

func (c configFile) include(patterns []string, alias string, found settings, depth int) error {
	for _, pattern := range patterns {
		pattern = expandHome(pattern, c.home)
		if !filepath.IsAbs(pattern) {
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

// meets judges a Match line, which holds only if its conditions are on the host's name alone.
func meets(conditions []string, alias string) bool {
	switch {
	case len(conditions) == 1:
		return strings.EqualFold(conditions[0], "all")
	case len(conditions) == 2 &&
		(strings.EqualFold(conditions[0], "host") || strings.EqualFold(conditions[0], "originalhost")):
		return Matches(strings.Split(strings.ToLower(conditions[1]), ","), strings.ToLower(alias))
	}
	return false
}

// arguments goes by the line as it was written, since its value has lost the outer quotes.
func arguments(pair *ssh_config.KV) []string {
	var found []string
	for _, argument := range word.FindAllString(strings.TrimLeft(strings.TrimSpace(pair.String())[len(pair.Key):],
		" ="), -1) {
		if argument[0] == '#' {
			break
		}
		found = append(found, strings.ReplaceAll(argument, `"`, ""))
	}
	return found
}

func expandHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && home != "" {
		return filepath.Join(home, rest)
	}
	return path
}

// expandVariables takes only the form ${NAME}, as OpenSSH does.
func expandVariables(path string) string { return variable.ReplaceAllStringFunc(path, os.ExpandEnv) }
