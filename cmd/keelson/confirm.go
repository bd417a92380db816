package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/state"
)

// terminal returns the stream as a file if a person is at its other end.
func terminal[Stream any](stream Stream) (*os.File, bool) {
	file, isFile := any(stream).(*os.File)
	return file, isFile && term.IsTerminal(int(file.Fd()))
}

// confirm has a person type the answer, unless --yes has spoken for them.
func (a *app) confirm(ctx context.Context, question, answer string) error {
	if a.flags.yes {
		return nil
	}
	person := a.newInterview()
	if person == nil {
		return fmt.Errorf("%w: %s There is no terminal to ask at; give --yes", errDeclined, question)
	}
	return person.confirm(ctx, question, answer)
}

func (v *interview) confirm(ctx context.Context, question, answer string) error {
	fmt.Fprintf(v.out, "%s\nType %q to go on: ", quote.Printable(question), answer)
	if typed, given := v.line(ctx); !given || typed != answer {
		return fmt.Errorf("%w; nothing was changed", errDeclined)
	}
	return nil
}

// interview asks a person at a terminal.
type interview struct {
	in  *bufio.Reader
	out io.Writer
}

// newInterview is nil where nobody could answer.
func (a *app) newInterview() *interview {
	if _, present := terminal(a.in); !present {
		return nil
	}
	return &interview{bufio.NewReader(a.in), a.errOut}
}

// line gets no answer after Ctrl-D, nor after Ctrl-C, which the program catches and a read does not notice.
func (v *interview) line(ctx context.Context) (answer string, given bool) {
	typed := make(chan string, 1)
	go func() {
		defer close(typed)
		if text, err := v.in.ReadString('\n'); err == nil {
			typed <- text
		}
	}()
	select {
	case text, whole := <-typed:
		if whole {
			return strings.TrimSpace(text), true
		}
	case <-ctx.Done():
	}
	fmt.Fprintln(v.out)
	return "", false
}

func (a *app) confirmFor(ctx context.Context, current *state.State, question string) error {
	if current.Accepted == nil {
		return a.confirm(ctx, question, "yes")
	}
	return a.confirm(ctx, question, current.Accepted.Spec.Name)
}
