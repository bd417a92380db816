// Command picture draws what a terminal was sent as an SVG, for the README. See docs/lab.md.
package main

import (
	"flag"
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A column is a little wider than that of the usual monospaced fonts at this size.
const fontSize, columnWidth, lineHeight, margin = 13, 8, 18, 18

func main() {
	from := flag.String("from", "", "begin at the first `command` that starts with this")
	flag.Parse()
	recording, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	lines := screen(string(recording))
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "$ "+*from) })
	if first < 0 {
		log.Fatalf("the recording has no command that starts with %q", *from)
	}
	fmt.Print(draw(lines[first:]))
}

// erase is how Keelson takes back its live lines.
var erase = regexp.MustCompile(`\x1b\[(\d+)A\x1b\[J`)

// screen gives the lines that stay.
func screen(recording string) (lines []string) {
	for line := range strings.Lines(recording) {
		for _, found := range erase.FindAllStringSubmatch(line, -1) {
			count, _ := strconv.Atoi(found[1])
			lines = lines[:max(0, len(lines)-count)]
		}
		lines = append(lines, strings.TrimRight(erase.ReplaceAllString(line, ""), "\r\n"))
	}
	return lines
}

func draw(lines []string) string {
	var body strings.Builder
	columns, y := 0, margin-lineHeight/3
	for i, line := range lines {
		style := `fill="#c9d1d9"`
		if strings.HasPrefix(line, "$ ") {
			style = `fill="#7ee787" font-weight="bold"`
			if i > 0 {
				y += lineHeight / 2
			}
		}
		columns, y = max(columns, utf8.RuneCountInString(line)), y+lineHeight
		if line != "" {
			fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" %s xml:space=\"preserve\">%s</text>\n",
				margin, y, style, html.EscapeString(line))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" `+
		`viewBox="0 0 %[1]d %[2]d" font-family="Menlo, Consolas, monospace" font-size="%d">
<rect width="100%%" height="100%%" rx="8" fill="#161b22"/>
%s</svg>
`, columns*columnWidth+2*margin, y+margin, fontSize, &body)
}
