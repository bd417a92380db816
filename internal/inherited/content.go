package inherited

import (
	"fmt"
	"io"
)

// Content is a file or an environment variable of a host. It may be a key, so it neither prints nor encodes.
type Content []byte

const withheld = "(withheld)"

// Format implements fmt.Formatter.
func (Content) Format(out fmt.State, _ rune) { _, _ = io.WriteString(out, withheld) }

// MarshalText implements encoding.TextMarshaler.
func (Content) MarshalText() ([]byte, error) { return []byte(withheld), nil }
