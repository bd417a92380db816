package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// PlainText turns a file into UTF-8 with Unix line ends.
func PlainText(data []byte) ([]byte, *Fault) {
	if len(data) > MaxBytes {
		return nil, &Fault{
			0,
			fmt.Sprintf("the file is larger than the limit of %d MiB", MaxBytes>>20),
			"check that it is the right file",
		}
	}
	text, fault := toUTF8(data)
	if fault != nil {
		return nil, fault
	}
	text = bytes.TrimLeft(text, "\ufeff")         // each conversion may have added a mark
	text = bytes.TrimSuffix(text, []byte("\x1a")) // the end-of-file mark of Windows' copy
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	if utf8.Valid(text) && json.Valid(text) {
		return FromJSON(text), nil
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if fault := lineFault(number, line); fault != nil {
			return nil, fault
		}
	}
	return text, nil
}

// toUTF8 knows UTF-16 by its byte-order mark, or by the zero byte that
// stands beside a first character from ASCII.
func toUTF8(data []byte) ([]byte, *Fault) {
	var unmarked transform.Transformer = transform.Nop
	wide := bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
	if len(data) >= 2 && (data[0] == 0) != (data[1] == 0) {
		order := xunicode.LittleEndian
		if data[0] == 0 {
			order = xunicode.BigEndian
		}
		unmarked = xunicode.UTF16(order, xunicode.IgnoreBOM).NewDecoder()
		wide = true
	}
	text, _, err := transform.Bytes(xunicode.BOMOverride(unmarked), data)
	if err != nil || wide && len(data)%2 != 0 {
		return nil, &Fault{0, "the file starts as UTF-16 and ends in half a character", "save it as UTF-8"}
	}
	return text, nil
}

func lineFault(number int, line []byte) *Fault {
	if !utf8.Valid(line) {
		return &Fault{number, "this line is not UTF-8", "save the file as UTF-8"}
	}
	if bytes.HasPrefix(line, []byte("<<<<<<<")) || bytes.HasPrefix(line, []byte(">>>>>>>")) {
		return &Fault{number, "a merge-conflict mark is left here", "resolve the conflict and delete the marks"}
	}
	if at := bytes.IndexFunc(line, needsEscape); at >= 0 {
		char, _ := utf8.DecodeRune(line[at:])
		return &Fault{
			number,
			fmt.Sprintf("this line holds the control character %U", char),
			"delete it, and save the file as UTF-8",
		}
	}
	return nil
}

// needsEscape reports whether YAML refuses the character, or takes it for a
// line break that no editor shows.
func needsEscape(char rune) bool {
	switch char {
	case '\t', '\n':
		return false
	case 0x2028, 0x2029, 0xfffe, 0xffff:
		return true
	}
	return unicode.IsControl(char)
}

// FromJSON respells valid JSON so that a YAML reader gets the same values from
// the same lines. YAML has no surrogate pairs, and allows fewer raw characters.
func FromJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		char, size := utf8.DecodeRune(text)
		switch {
		case char == '\\' && text[1] == 'u':
			char, size = unicodeEscape(text)
			out = fmt.Appendf(out, `\U%08x`, char)
		case char == '\\' && text[1] == '/':
			out, size = append(out, '/'), 2
		case char == '\\':
			out, size = append(out, text[:2]...), 2
		case char == '\t':
			out = append(out, ' ')
		case needsEscape(char) || char == 0xfeff:
			out = fmt.Appendf(out, `\U%08x`, char)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}

// unicodeEscape reads \uXXXX, or two of them that make one character.
func unicodeEscape(text []byte) (char rune, size int) {
	unit := func(escape []byte) rune {
		number, _ := strconv.ParseUint(string(escape[2:6]), 16, 16) // valid JSON has four hex digits here
		return rune(number)
	}
	char = unit(text)
	if !utf16.IsSurrogate(char) {
		return char, 6
	}
	if bytes.HasPrefix(text[6:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(char, unit(text[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return utf8.RuneError, 6
}
