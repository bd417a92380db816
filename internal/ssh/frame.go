package ssh

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"keelson.dev/keelson/internal/quote"
)

//go:embed bootstrap.sh
var bootstrap string

const (
	tailSize     = 4096
	statusDigits = 3
)

// elevation is how a command becomes root.
type elevation int

const (
	alreadyRoot elevation = iota
	sudoWithoutPassword
	sudoWithPassword
)

// commandLine is all that the login shell sees. Every shell reads it alike,
// and only the marker and the length vary.
func commandLine(how elevation, marker string, length int) string {
	var lines []string
	for line := range strings.Lines(bootstrap) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	arguments := fmt.Sprintf("'%s' keelson %s %d", strings.Join(lines, "; "), marker, length)
	if how == alreadyRoot {
		return "/bin/sh -c " + arguments
	}
	flags := `-n`
	if how == sudoWithPassword {
		flags = `-S -p "$3:password"`
	}
	// The first marker tells an account without a shell from one without sudo.
	return `/bin/sh -c 'printf %s "$3:shell" >&2; LC_ALL=C; export LC_ALL; exec sudo ` + flags +
		` -- /bin/sh -c "$@"' keelson ` + arguments
}

// frame passes on what stands between the begin and end markers of a stream,
// and keeps the rest, which comes from shell profiles and sudo.
type frame struct {
	marker string
	body   io.Writer
	// onBegin and onPrompt are called with the mutex held.
	onBegin, onPrompt func()

	mu                 sync.Mutex
	pending            []byte
	before             tail
	after              []byte
	shell, begun, done bool
	abandoned          bool
}

func (f *frame) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.abandoned {
		return 0, io.ErrClosedPipe
	}
	f.pending = append(f.pending, p...)
	for !f.done {
		sink, words := f.body, []string{":end"}
		if !f.begun {
			sink, words = &f.before, []string{":shell", ":password", ":begin"}
		}
		text, word, rest := cutMarker(f.pending, f.marker, words)
		if len(text) > 0 {
			if _, err := sink.Write(text); err != nil {
				return 0, err
			}
		}
		f.pending = append(f.pending[:0], rest...)
		switch word {
		case "":
			return len(p), nil
		case ":shell":
			f.shell, f.before = true, tail{}
		case ":password":
			if f.onPrompt != nil {
				f.onPrompt()
			}
		case ":begin":
			f.begun = true
			if f.onBegin != nil {
				f.onBegin()
			}
		case ":end":
			f.done = true
		}
	}
	f.after = append(f.after, f.pending[:min(len(f.pending), statusDigits-len(f.after))]...)
	f.pending = f.pending[:0]
	return len(p), nil
}

// cutMarker splits data at the first marker followed by one of words. If there
// is none, word is empty and rest is the end of data that may yet become one.
func cutMarker(data []byte, marker string, words []string) (text []byte, word string, rest []byte) {
	at := len(data)
	for _, candidate := range words {
		if i := bytes.Index(data, []byte(marker+candidate)); i >= 0 && i < at {
			at, word = i, candidate
		}
	}
	if word != "" {
		return data[:at], word, data[at+len(marker)+len(word):]
	}
	for _, candidate := range words {
		whole := []byte(marker + candidate)
		for i := max(0, len(data)-len(whole)); i < at; i++ {
			if bytes.HasPrefix(whole, data[i:]) {
				at = i
			}
		}
	}
	return data[:at], "", data[at:]
}

// abandon makes sure that nothing more is written to the body.
func (f *frame) abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.abandoned = true
}

// status is the exit status that follows the end marker.
func (f *frame) status() (int, bool) {
	status, err := strconv.Atoi(string(f.after))
	return status, err == nil && len(f.after) == statusDigits
}

// tail keeps the last bytes written to it, but for the watchdog's NULs, which would in time push all else out.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, bytes.ReplaceAll(p, []byte{0}, nil)...)
	if extra := len(t.data) - tailSize; extra > 0 {
		t.data, t.cut = append(t.data[:0], t.data[extra:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	if t.cut {
		return "…" + printable(string(t.data))
	}
	return printable(string(t.data))
}

// printable keeps a host from sending control codes to the user's terminal.
func printable(text string) string {
	return strings.TrimSpace(quote.Printable(text))
}
