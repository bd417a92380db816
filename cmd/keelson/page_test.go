package main

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/expect"
)

func TestStandardErrorGetsNoControlCharacters(t *testing.T) {
	const said = "sudo: \x1b]0;title\x07\x1b[2Jno"
	for name, write := range map[string]func(*app){
		"a list with gaps": func(a *app) { _ = showList(a, []int{1}, nil, errors.New(said)) },
		"wrong usage":      func(a *app) { _ = report(a.errOut, a.rootCommand(), usagef("%s", said)) },
		"a question": func(a *app) {
			person := interview{bufio.NewReader(a.in), a.errOut}
			expect.OK(t, person.confirm(t.Context(), said, "yes"))
		},
	} {
		var text strings.Builder
		write(&app{in: strings.NewReader("yes\n"), out: io.Discard, errOut: &text})
		if !strings.Contains(text.String(), "sudo: ]0;title[2Jno") {
			t.Errorf("%s: got %q", name, text.String())
		}
	}
}
