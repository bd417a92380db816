package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"keelson.dev/keelson/internal/phrase"
	"keelson.dev/keelson/state"
)

// AtCommit goes at the end of a sentence. It is empty where there is no commit.
func AtCommit(commit string) string {
	if commit == "" {
		return ""
	}
	return fmt.Sprintf(" at commit %.12s", commit)
}

// Request gives the ID that `cancel` takes.
func Request(request state.Request) string { return request.String() + " (" + request.ID + ")" }

// Refusals gives each refusal a paragraph, and says how to approve where that lifts them all.
func Refusals(planID string, refusals []state.Refusal) string {
	var text strings.Builder
	for _, refusal := range refusals {
		fmt.Fprintf(&text, "\nRefused (%s):\n  %s\n", refusal.Guard, strings.ReplaceAll(refusal.Message, "\n", "\n  "))
	}
	if approvable(refusals) {
		fmt.Fprintf(&text, "\nTo go ahead, run `keelson approve %s`, or give --approve %[1]s.\n", planID)
	}
	return text.String()
}

func approvable(refusals []state.Refusal) bool {
	return len(refusals) > 0 && !slices.ContainsFunc(refusals, func(refusal state.Refusal) bool {
		return !refusal.Approvable
	})
}

// Table aligns rows, and gives a line for each. Of a cell with several lines, it shows the first.
func Table(rows [][]string) (lines []string) {
	var aligned strings.Builder
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain(strings.ReplaceAll(firstLine(cell), "\t", " "))
		}
		fmt.Fprintln(writer, strings.Join(cells, "\t"))
	}
	writer.Flush()
	for line := range strings.Lines(aligned.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}

// plain spells out what could end a line, steer a terminal, or hide or reorder text before the reader's eyes.
func plain(text string) string {
	unsafe := func(r rune) bool { return r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var spelled strings.Builder
	for _, r := range text {
		if unsafe(r) {
			spelled.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			spelled.WriteRune(r)
		}
	}
	return spelled.String()
}

func clipped(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

// numbered is a name with the number at its end, or -1.
type numbered struct {
	name, stem string
	number     int
}

// ranges sorts hosts as people count, and gives a run such as "w-1 to w-40" as one item, with how many each stands for.
func ranges(hosts []string) (items []string, sizes []int) {
	const shortestRun = 4
	sorted := make([]numbered, len(hosts))
	for i, name := range hosts {
		stem := strings.TrimRight(name, "0123456789")
		number, err := strconv.Atoi(name[len(stem):])
		if err != nil {
			stem, number = name, -1
		}
		sorted[i] = numbered{name, stem, number}
	}
	slices.SortFunc(sorted, func(a, b numbered) int {
		return cmp.Or(cmp.Compare(a.stem, b.stem), cmp.Compare(a.number, b.number), cmp.Compare(a.name, b.name))
	})
	for sorted = slices.Compact(sorted); len(sorted) > 0; {
		first, run := sorted[0], 1
		for first.number >= 0 && run < len(sorted) && sorted[run].stem == first.stem &&
			sorted[run].number == first.number+run {
			run++
		}
		item := first.name + " to " + sorted[run-1].name
		if run < shortestRun {
			item, run = first.name, 1
		}
		items, sizes, sorted = append(items, item), append(sizes, run), sorted[run:]
	}
	return items, sizes
}

// hostList is a set of hosts, in few words.
type hostList struct {
	count int
	names string
}

func (r room) hostList(hosts []string, most int) hostList {
	items, sizes := ranges(hosts)
	shown := min(len(items), r.limit(most))
	list := hostList{names: strings.Join(items[:shown], ", ")}
	rest := 0
	for i, size := range sizes {
		list.count += size
		if i >= shown {
			rest += size
		}
	}
	if rest > 0 {
		list.names += fmt.Sprintf(" and %d more", rest)
	}
	return list
}

// fewHosts is how many are named without their count.
const fewHosts = 4

func (l hostList) String() string {
	if l.count <= fewHosts {
		return l.names
	}
	return phrase.Count(l.count, "host") + " (" + l.names + ")"
}

// hosts names a few, and counts many.
func (r room) hosts(hosts []string) hostList {
	// A comment has room for more lines than a screen, and not for longer ones.
	return min(r, onScreen).hostList(hosts, 5)
}

// list names the first of many.
func (r room) list(names []string, most int) string {
	if most = r.limit(most); len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
