package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// page gathers a command's text.
type page struct{ text bytes.Buffer }

// show prints a result as JSON, or as the text that write makes of it.
func show[Result any](a *app, result Result, write func(*page)) error {
	if a.flags.json() {
		encoder := newEncoder(a.out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	return a.showText(write)
}

func newEncoder(out io.Writer) *json.Encoder {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (a *app) showText(write func(*page)) error {
	var p page
	write(&p)
	_, err := fmt.Fprint(a.out, quote.Printable(strings.TrimLeft(p.text.String(), "\n")))
	return err
}

// notef writes a line to standard error. What it quotes may come from a host or a commit.
func notef(to io.Writer, format string, args ...any) {
	fmt.Fprintln(to, quote.Printable(fmt.Sprintf(format, args...)))
}

func (p *page) linef(format string, args ...any) { fmt.Fprintf(&p.text, format+"\n", args...) }

// table aligns rows. Of a cell with several lines, it shows the first.
func (p *page) table(indent string, rows [][]string) {
	for _, line := range view.Table(rows) {
		p.linef("%s%s", indent, line)
	}
}

func (p *page) section(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.linef("")
	if title != "" {
		p.linef("%s", title)
	}
	p.table("  ", rows)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func indented(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

func (p *page) warnings(warnings []string) {
	for i, warning := range warnings {
		if i == 0 {
			p.linef("")
		}
		p.linef("Warning: %s", warning)
	}
}

func (p *page) refusals(planID string, refusals []state.Refusal) {
	p.text.WriteString(view.Refusals(planID, refusals))
}

func roleList(roles []spec.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, ",")
}

func stamp(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format(time.RFC3339)
}

// showList prints what could be listed, and ends with exit 4 if that is not all.
func showList[Item any](a *app, items []Item, rows [][]string, trouble error) error {
	if len(items) == 0 && trouble != nil {
		return trouble
	}
	err := show(a, append([]Item{}, items...), func(page *page) { page.table("", rows) })
	if err != nil {
		return err
	}
	return a.endList(trouble)
}

// endList gives exit 4 for a list that lacks something.
func (a *app) endList(trouble error) error {
	if trouble == nil {
		return nil
	}
	notef(a.errOut, "keelson: the list is not complete: %v", trouble)
	return exitPartial
}
