package input

import (
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestTextLosesItsMarkAndNothingElse(t *testing.T) {
	for data, want := range map[string]string{
		"":                      "",
		"a":                     "a",
		"Z\xfcrich\x00":         "Z\xfcrich\x00",
		"\ufeffZ\xfcrich":       "Z\xfcrich",
		"\xff\xfea\x00\xfc\x00": "aü",
		"\xfe\xff\x00a\x00\xfc": "aü",
	} {
		expect.Same(t, want, string(Text([]byte(data))))
	}
}
