package main

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/state"
)

const githubLimit = 65536

// viewWith has a user's text in every place that can hold one, times over.
func viewWith(text string, times int) planView {
	view := planView{ID: "0123456789ab", Error: strings.Repeat(text, times), file: text, against: text}
	for range times {
		view.Steps = append(view.Steps, stepView{
			Action: "add", sign: op.Adds, Host: text, Reason: text, Hooks: []string{text},
		})
		view.Refusals = append(view.Refusals, state.Refusal{Guard: "mass-removal", Message: text, Approvable: true})
		view.Held = append(view.Held, state.HeldWork{Host: text, Work: text, Reason: text}, state.HeldWork{
			Reason: text, Kind: string(diff.LeftOut),
		})
		view.Warnings = append(view.Warnings, text)
	}
	return view
}

var code = regexp.MustCompile(`(?s)<code.*?</code>`)

// outsideCode is all of a rendered comment in which a forge would act on markup.
func outsideCode(t rapid.TB, markdown string) string {
	var rendered bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown), &rendered); err != nil {
		t.Fatal(err)
	}
	return code.ReplaceAllString(rendered.String(), "CODE")
}

func TestUsersTextStaysText(t *testing.T) {
	want := outsideCode(t, markdownOf(viewWith("plain", 2)))
	pieces := []string{
		"`", "``", "```", strings.Repeat("`", 300), "~~~", "\n", "\r", "\n\n", "\u2028", " ", "    ", "\t", "|", `\`,
		"#", "# ", "- ", "*", "a", "\xff", "\x00", "\u202e",
		"@team", "#1", "/merge", "<b>", "</code>", "<!--", "-->", "&lt;", "[a](https://example.com)", "![a](b)",
		"www.example.com", ":tada:", "$x$",
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 12).Draw(t, "text"), "")
		markdown := markdownOf(viewWith(text, 2))
		if got := outsideCode(t, markdown); got != want {
			t.Fatalf("the text changed the page:\n%s\nwant:\n%s", got, want)
		}
		if run := longestBackticks(markdown); run > 80 {
			t.Fatalf("GitHub does not count %d backticks", run)
		}
		if !utf8.ValidString(markdown) || strings.Contains(markdown, "\n/") ||
			strings.ContainsAny(markdown, "\r\x00\u202e") {
			t.Fatalf("a quick action or a control character is left in %q", markdown)
		}
	})
}

func TestEveryCommentFits(t *testing.T) {
	for _, view := range []planView{
		viewWith("é", 9000), viewWith(strings.Repeat("`é", 1000), 50), viewWith(strings.Repeat("é\n", 200), 2000),
	} {
		markdown := markdownOf(view)
		if len(markdown) > githubLimit-4000 || !utf8.ValidString(markdown) {
			t.Errorf("the comment has %d bytes; valid UTF-8: %t", len(markdown), utf8.ValidString(markdown))
		}
		page := outsideCode(t, markdown)
		if !strings.Contains(page, "No room for") || !strings.Contains(page, "<h4>Warnings</h4>") {
			t.Errorf("the comment hides that it was cut, or lost its end:\n%s", page)
		}
	}
}

func TestALongPlanKeepsItsRemovals(t *testing.T) {
	var view planView
	for i := range 5000 {
		view.Steps = append(view.Steps, stepView{
			Action: "add",
			sign:   op.Adds,
			Role:   "worker",
			Host:   fmt.Sprint("w-", i),
			Reason: "the commit adds this host",
		})
	}
	view.Steps = append(view.Steps, stepView{
		Action: "remove", sign: op.Removes, Role: "etcd", Host: "cp-3", Reason: "the commit removes this host",
	})
	markdown := markdownOf(view)
	left := len(view.Steps) - strings.Count(markdown, "this host\n")
	for _, want := range []string{
		"5000 to add, 0 to change, 1 to remove",
		"```diff\n+ add worker   w-0 ",
		"removes this host\n```\n",
		fmt.Sprintf("No room for %d more lines", left),
	} {
		if !strings.Contains(markdown, want) {
			t.Errorf("the comment lacks %q", want)
		}
	}
}
