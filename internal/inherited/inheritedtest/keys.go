package inheritedtest

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/pki"
)

var placeholder = regexp.MustCompile(`<(certificate|key|leaf) of ([-\w]+):? ?(.*)>\n`)

// The keys of two clusters, made once. Those of the second have "other-" before their purposes.
var own, other = sync.OnceValue(newKeys), sync.OnceValue(newKeys)

func newKeys() *pki.Keys { return expect.Must(pki.New("recorded", time.Now())) }

func withKeys(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string {
		match, keys := placeholder.FindStringSubmatch(found), own
		purpose, isOther := strings.CutPrefix(match[2], "other-")
		if isOther {
			keys = other
		}
		key := keys().Rings[pki.Purpose(purpose)].Current
		switch match[1] {
		case "certificate":
			return key.Public
		case "key":
			return key.Private
		}
		names := strings.Fields(match[3])
		leaf := pki.Leaf{Authority: pki.Purpose(purpose), CommonName: names[0], Names: names[1:], Lifetime: time.Hour}
		return string(expect.Must(keys().Issue(leaf, time.Now())).Certificate)
	})
}
