package input

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text drops a byte-order mark, and turns the UTF-16 that one announces, as PowerShell writes it, into UTF-8.
// Data with no mark stays as it is.
func Text(data []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		// The file's own reader can say better what is wrong with it.
		return data
	}
	return text
}
