package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"keelson.dev/keelson/cmd/keelson/internal/view"
	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/internal/quote"
	"keelson.dev/keelson/state"
)

const redrawInterval = 200 * time.Millisecond

// progress shows passes on standard error: log lines for a pipe, and for a
// terminal also a line for each step that runs, which is redrawn in place.
type progress struct {
	app *app
	out io.Writer
	// size is nil unless out is a terminal.
	size func() (columns, rows int)
	now  func() time.Time
	done chan struct{}

	mu      sync.Mutex
	running map[stepName]activity
	drawn   int
}

// stepName tells steps apart, of which a host may run two at once.
type stepName struct{ owner, what string }

type activity struct {
	detail string
	since  time.Time
}

// watchProgress makes the reconciler report to standard error.
func (a *app) watchProgress() *progress {
	p := &progress{app: a, out: a.errOut, now: time.Now, running: map[stepName]activity{}, done: make(chan struct{})}
	if file, live := terminal(a.errOut); live && os.Getenv("TERM") != "dumb" {
		p.size = func() (int, int) { return terminalSize(file) }
		go p.animate()
	}
	a.flags.options.Observer = p
	return p
}

// terminalSize assumes the usual for a terminal that does not say.
func terminalSize(file *os.File) (columns, rows int) {
	columns, rows, _ = term.GetSize(int(file.Fd()))
	return cmp.Or(columns, 80), cmp.Or(rows, 24)
}

func (p *progress) close() {
	close(p.done)
	p.update("", func() { clear(p.running) })
}

func (p *progress) animate() {
	ticker := time.NewTicker(redrawInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.done:
			return
		case <-ticker.C:
			p.print("")
		}
	}
}

// print puts a line above what is running. Without one, it only redraws.
func (p *progress) print(line string) { p.update(line, func() {}) }

// update edits what is running, and prints a line above it.
func (p *progress) update(line string, edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	var text strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&text, "\x1b[%dA\x1b[J", p.drawn)
	}
	if line != "" {
		layout := time.RFC3339
		if p.size != nil {
			layout = time.TimeOnly
		}
		fmt.Fprintln(&text, p.now().Format(layout), quote.Printable(line))
	}
	if p.size != nil {
		lines := p.board()
		p.drawn = len(lines)
		text.WriteString(strings.Join(append(lines, ""), "\n"))
	}
	fmt.Fprint(p.out, text.String())
}

// board fits the screen, since lines that wrap or scroll could not be redrawn.
func (p *progress) board() (lines []string) {
	columns, rows := p.size()
	names := slices.SortedFunc(maps.Keys(p.running), func(a, b stepName) int {
		return cmp.Or(strings.Compare(a.owner, b.owner), strings.Compare(a.what, b.what))
	})
	shown, width := names[:min(len(names), max(1, rows-3))], 0
	for _, name := range shown {
		width = max(width, len(name.owner))
	}
	for _, name := range shown {
		work := p.running[name]
		text := fmt.Sprintf("  %-*s  %3.0fs  %s  %s",
			width, name.owner, p.now().Sub(work.since).Seconds(), name.what, firstLine(work.detail))
		line := []rune(quote.Printable(strings.TrimRight(strings.ReplaceAll(text, "\t", " "), " ")))
		lines = append(lines, string(line[:min(len(line), columns-1)]))
	}
	if more := len(names) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return lines
}

// Plan implements reconcile.Observer.
func (p *progress) Plan(plan *diff.Plan) { p.print(planLine(plan)) }

func planLine(plan *diff.Plan) string {
	steps := phrase.Count(len(view.Of(plan).Steps), "step")
	return fmt.Sprintf("plan %s%s: %s", plan.ID, view.AtCommit(plan.Commit), steps)
}

// Step implements reconcile.Observer.
func (p *progress) Step(result state.StepResult, detail string) {
	what := strings.TrimSpace(result.Action + " " + string(result.Role))
	name := stepName{cmp.Or(result.Host, "("+result.Action+")"), what}
	line := cmp.Or(result.Host, "cluster") + ": " + what
	if result.Status != state.StepRunning {
		line += fmt.Sprintf(": %s in %.1fs", result.Status, result.Seconds)
		if result.Error != "" {
			line += ": " + firstLine(result.Error)
		}
		p.update(line, func() { delete(p.running, name) })
		return
	}
	line += ": " + firstLine(cmp.Or(detail, result.Reason))
	if p.size != nil {
		line = ""
	}
	p.update(line, func() { p.running[name] = activity{detail, result.Started} })
}

// Pass implements daemon.Output.
func (p *progress) Pass(pass state.Pass) {
	p.update("", func() { clear(p.running) })
	// The reason for a failure is a log line too, for those who keep only standard error.
	if !sameFile(p.app.out, p.out) || p.app.flags.json() {
		for _, line := range failureLines(pass) {
			p.print(line)
		}
	}
	if err := p.app.showPass(pass); err != nil {
		p.print("cannot print the result: " + err.Error())
	}
	if p.app.flags.timings {
		p.timings(pass)
	}
}

func failureLines(pass state.Pass) (lines []string) {
	for _, refusal := range pass.Refusals {
		lines = append(lines, fmt.Sprintf("refused (%s): %s", refusal.Guard, refusal.Message))
	}
	return append(lines, pass.Error)
}

// sameFile reports whether both streams lead to one terminal, pipe or log.
func sameFile(a, b io.Writer) bool {
	var infos [2]os.FileInfo
	for i, stream := range []io.Writer{a, b} {
		if file, isFile := stream.(*os.File); isFile {
			// Without the information, the streams count as different.
			infos[i], _ = file.Stat()
		}
	}
	return os.SameFile(infos[0], infos[1])
}
