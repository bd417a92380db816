package ssh

import (
	"regexp"
	"strings"
)

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

// Matches applies the patterns of ssh_config(5): any match will do,
// unless a pattern that starts with "!" matches too.
func Matches(patterns []string, text string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		ok := pattern == text
		if !ok && strings.ContainsAny(pattern, "*?") {
			// Only a pattern that is not UTF-8 fails, and it matches nothing.
			ok, _ = regexp.MatchString("(?s)^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", text)
		}
		if ok && negated {
			return false
		}
		matched = matched || ok
	}
	return matched
}
