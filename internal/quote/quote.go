// Package quote keeps text from the cluster file as text in shell scripts,
// systemd units and configuration files. Templates use nothing else to place it.
package quote

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

func plain(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		alphanumeric := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9'
		return !alphanumeric && !strings.ContainsRune("-_./:,=+", r)
	})
}

// Shell makes one word of text for a POSIX shell.
func Shell(text string) string {
	if plain(text) && !strings.Contains(text, "=") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Unit makes one argument of text for a unit's Exec lines, where systemd
// expands % and $ even inside quotes.
func Unit(text string) string {
	if plain(text) {
		return text
	}
	var quoted strings.Builder
	quoted.WriteByte('"')
	for _, b := range []byte(text) {
		switch {
		case b == '%' || b == '$':
			quoted.Write([]byte{b, b})
		case b == '"' || b == '\\':
			quoted.Write([]byte{'\\', b})
		case b < ' ' || b >= 0x7f:
			fmt.Fprintf(&quoted, `\x%02x`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	quoted.WriteByte('"')
	return quoted.String()
}

// Environment makes one value of text for a file that a unit names in EnvironmentFile.
func Environment(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(text) + `"`
}

// JSON makes a string of text for JSON and YAML.
func JSON(text string) string {
	// A string always encodes.
	quoted, _ := json.Marshal(text)
	return ForYAML(string(quoted))
}

// ForYAML escapes what may stand bare in JSON, where YAML refuses it or sees a line break.
func ForYAML(document string) string {
	var escaped strings.Builder
	escaped.Grow(len(document))
	for _, r := range document {
		if r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Printable drops control codes other than line feeds and tabs, so that text from a commit or a host cannot steer
// the terminal of whoever reads it.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}
