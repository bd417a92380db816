package main

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"keelson.dev/keelson/diff"
)

// writesMarkdown is the annotation of a command that takes -o markdown.
const writesMarkdown = "markdown"

// GitHub takes a comment of 65,536 characters. These sizes are in bytes, and
// with six blocks of notes and one of steps they leave room for a pipeline's own words.
const (
	maxLine  = 1000
	maxNotes = 4000
	maxSteps = 32000
)

// comment is markdown in which all text from a repository or a host stands in code. Nothing
// else holds on every forge: escapes stop neither @mentions nor links to issues.
type comment struct{ strings.Builder }

func (a *app) showMarkdown(view planView) error {
	_, err := io.WriteString(a.out, markdownOf(view))
	return err
}

func markdownOf(view planView) string {
	var c comment
	// The first line lets a pipeline find its earlier comment.
	c.WriteString("<!-- keelson plan -->\n### Keelson plan for " + codeSpan(view.file) + "\n")
	c.paragraph(verdictOf(view))

	var refusals, waiting, leftOut []string
	for _, refusal := range view.Refusals {
		refusals = append(refusals, refusal.Guard+": "+refusal.Message)
	}
	for _, held := range view.Held {
		line := strings.TrimSpace(held.Work+" "+held.Host) + ": " + held.Reason
		if held.Kind == string(diff.LeftOut) {
			leftOut = append(leftOut, line)
		} else {
			waiting = append(waiting, line)
		}
	}
	c.notes("Problem", []string{view.Error})
	c.notes("Refusals", refusals)
	switch {
	case !approvable(view.Refusals):
	case view.against == "":
		c.paragraph("To go ahead, run " + codeSpan("keelson approve "+view.ID) + ".")
	default:
		c.paragraph("After the merge, the pass is refused too, and prints the ID to approve.")
	}
	c.steps(view.Steps)
	var requests []string
	for _, request := range view.Requests {
		requests = append(requests, describeRequest(request))
	}
	c.notes("Requested", requests)
	c.notes("Held", waiting)
	c.notes("Left out", leftOut)
	c.notes("Warnings", view.Warnings)

	switch {
	case view.ID == "":
	case view.against == "":
		c.paragraph("Plan " + codeSpan(view.ID) + atCommit(view.Commit) + ".")
	default:
		c.paragraph("Compared" + atCommit(view.Commit) + " with " + codeSpan(view.against) +
			". No state was read and no host was asked, so the pass may find more to do.")
	}
	return c.String()
}

func verdictOf(view planView) string {
	verdict := "**Refused.**"
	switch {
	case view.Error != "":
		verdict = "**Cannot go on.**"
	case len(view.Refusals) == 0:
		return "**" + view.tally() + "**"
	case approvable(view.Refusals):
		verdict = "**Needs approval.**"
	}
	if len(view.Steps) > 0 {
		verdict += " " + view.tally()
	}
	return verdict
}

func (c *comment) paragraph(text string) { c.WriteString("\n" + text + "\n") }

func (c *comment) notes(title string, notes []string) {
	text := strings.Join(notes, "\n")
	if text == "" {
		return
	}
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		// GitLab takes a line that starts with a slash for a command.
		lines = append(lines, plainLine("  "+line))
	}
	c.paragraph("#### " + title)
	c.block("text", lines, maxNotes, func(string) int { return 0 })
}

func (c *comment) steps(steps []stepView) {
	if len(steps) == 0 {
		return
	}
	var aligned page
	aligned.table("", stepRows(steps))
	var lines []string
	for line := range strings.SplitSeq(strings.TrimSuffix(aligned.text.String(), "\n"), "\n") {
		lines = append(lines, plainLine(line))
	}
	c.paragraph("#### Steps")
	// Removals come last in a plan, and are the last thing that a reviewer should miss.
	c.block("diff", lines, maxSteps, func(line string) int { return strings.IndexByte("-+~ ", line[0]) })
}

// block writes the lines that fit in size bytes, in their order. Those of the lowest rank get room first.
func (c *comment) block(language string, lines []string, size int, rank func(line string) int) {
	order := make([]int, len(lines))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rank(lines[a]), rank(lines[b])) })
	fence := strings.Repeat("`", max(3, longestBackticks(strings.Join(lines, "\n"))+1))
	size -= 2 * len(fence)
	fits := 0
	for ; fits < len(order) && len(lines[order[fits]]) < size; fits++ {
		size -= len(lines[order[fits]]) + 1
	}
	c.paragraph(fence + language)
	for _, i := range slices.Sorted(slices.Values(order[:fits])) {
		c.WriteString(lines[i] + "\n")
	}
	c.WriteString(fence + "\n")
	if fits < len(lines) {
		c.paragraph(fmt.Sprintf("No room for %s; `keelson plan` prints them all.", count(len(lines)-fits, "more line")))
	}
}

func codeSpan(text string) string {
	text = clipped(plainLine(text), maxLine/5)
	if ticks := strings.Repeat("`", longestBackticks(text)); ticks != "" || text == "" {
		return ticks + "` " + text + " `" + ticks
	}
	return "`" + text + "`"
}

// GitHub's parser counts only so many backticks, so no fence could outdo a longer run.
var manyBackticks = regexp.MustCompile("(`{16})`+")

// plainLine takes out what could end a line, or reorder it before the reader's eyes.
func plainLine(text string) string {
	return clipped(strings.Map(func(r rune) rune {
		if r != '\t' && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return '?'
		}
		return r
	}, manyBackticks.ReplaceAllString(text, "${1}…")), maxLine)
}

func clipped(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func longestBackticks(text string) (longest int) {
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return longest
}
