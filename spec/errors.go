package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Error is one problem in a cluster file.
type Error struct {
	File string `json:"file"`
	// Line is zero, and Key empty, when the problem is the whole file's.
	Line int `json:"line"`
	// Key is a path such as hosts[2].roles, with indexes in the file's order.
	Key     string `json:"key"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

func (e Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	if e.Key != "" {
		place += ": " + e.Key
	}
	return place + ": " + e.Message + "; " + e.Remedy
}

// Errors is every problem in a cluster file, sorted by line.
type Errors []Error

func (e Errors) Error() string {
	lines := make([]string, len(e))
	for i, problem := range e {
		lines[i] = problem.Error()
	}
	return strings.Join(lines, "\n")
}

// keyPath is the way from the top of the file to a value.
type keyPath string

func (p keyPath) key(name string) keyPath {
	if name == "" || len(name) > 2*shownLength ||
		strings.ContainsFunc(name, func(char rune) bool { return !unicode.IsPrint(char) }) {
		name = quote(name)
	}
	if p == "" {
		return keyPath(name)
	}
	return p + "." + keyPath(name)
}

func (p keyPath) index(i int) keyPath { return p + "[" + keyPath(strconv.Itoa(i)) + "]" }

func (p keyPath) parent() keyPath { return p[:max(0, strings.LastIndexAny(string(p), ".["))] }

const shownLength = 80

// quote makes text from the file fit for one line of a terminal.
func quote(text string) string {
	if len(text) > shownLength {
		text = strings.ToValidUTF8(text[:shownLength], "") + "…"
	}
	return strconv.Quote(text)
}

// report gathers the problems of one file.
type report struct {
	file  string
	lines map[keyPath]int
	// unread holds the values that could not be read. They decode as zero, so
	// what validation says of them would only be an echo.
	unread  map[keyPath]bool
	errors  Errors
	dropped int
}

func newReport(file string) *report {
	return &report{file: file, lines: map[keyPath]int{}, unread: map[keyPath]bool{}}
}

func (r *report) full() bool { return len(r.errors) >= maxErrors }

func (r *report) addAt(line int, at keyPath, message, remedy string) {
	if r.full() {
		r.dropped++
		return
	}
	r.errors = append(r.errors, Error{r.file, line, string(at), message, remedy})
}

// add reports a problem with a value that was read.
func (r *report) add(at keyPath, message, remedy string) {
	if !r.isUnread(at) {
		r.addAt(r.line(at), at, message, remedy)
	}
}

// refuse is add for a value of which no more need be said.
func (r *report) refuse(at keyPath, message, remedy string) {
	r.add(at, message, remedy)
	r.unread[at] = true
}

// reject reports a value that cannot be read.
func (r *report) reject(at keyPath, message, remedy string) {
	r.addAt(r.line(at), at, message, remedy)
	r.unread[at] = true
}

func (r *report) isUnread(at keyPath) bool {
	for ; at != ""; at = at.parent() {
		if r.unread[at] {
			return true
		}
	}
	return false
}

// given reports whether the file sets the key, well or badly.
func (r *report) given(at keyPath) bool { return r.lines[at] != 0 || r.unread[at] }

// line is where the key stands, or else the nearest key above it.
func (r *report) line(at keyPath) int {
	for at != "" && r.lines[at] == 0 {
		at = at.parent()
	}
	return r.lines[at]
}

func (r *report) err() error {
	if len(r.errors) == 0 {
		return nil
	}
	slices.SortStableFunc(r.errors, func(a, b Error) int { return cmp.Compare(a.Line, b.Line) })
	if r.dropped > 0 {
		last := r.errors[len(r.errors)-1].Line
		return append(r.errors, Error{
			r.file, last, "", fmt.Sprintf("%d more problems are not shown", r.dropped), "fix these first",
		})
	}
	return r.errors
}

// firstUses finds repeats: it holds where each value was first given.
type firstUses map[string]keyPath

// claim reports a value that was given before.
func (f firstUses) claim(r *report, at keyPath, value, what, remedy string) bool {
	first, taken := f[value]
	if taken {
		r.add(at, fmt.Sprintf("%s is already used by %s on line %d", what, first, r.line(first)), remedy)
	} else {
		f[value] = at
	}
	return !taken
}
