package draft

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// lineWidth is the most that a list or an item may take on one line.
const lineWidth = 110

// Compact writes the map for people, with short lists and items on one line each.
func (n *Node) Compact() []byte {
	w := writer{compact: true}
	w.block(n, "", "")
	return w.text
}

// Spread writes the map with one value a line, so that a line number tells the
// value: lines[0] is the whole map, and lines[1] is what the first line holds.
func (n *Node) Spread() (text []byte, lines []*Node) {
	w := writer{lines: []*Node{n}}
	w.block(n, "", "")
	return w.text, w.lines
}

// writer stands in for the library's, which can neither fit items to a line nor tell where it put them.
type writer struct {
	compact bool
	text    []byte
	lines   []*Node
}

// block writes the children of a map or a list. The first has its own indent, which may end in a dash.
func (w *writer) block(n *Node, first, indent string) {
	for _, child := range n.written() {
		lead := first + "-"
		if n.shape == mapping {
			lead = first + scalar(child.key) + ":"
		}
		first = indent
		switch short, fits := w.oneLine(child, lineWidth-len(lead)); {
		case w.compact && child.isParagraph():
			w.line(child, lead+" |")
			for line := range strings.Lines(child.text) {
				w.line(child, indent+"  "+strings.TrimSuffix(line, "\n"))
			}
		case fits && child.comment != "":
			w.line(child, lead+" "+short+"  # "+child.comment)
		case fits:
			w.line(child, lead+" "+short)
		case w.compact && n.shape == list:
			w.block(child, lead+" ", indent+"  ")
		default:
			w.line(child, lead)
			w.block(child, indent+"  ", indent+"  ")
		}
	}
}

func (w *writer) line(n *Node, text string) {
	w.text = append(append(w.text, text...), '\n')
	w.lines = append(w.lines, n)
}

func (w *writer) oneLine(n *Node, room int) (text string, fits bool) {
	if n.isScalar() {
		return flow(n), true
	}
	if !w.compact || !n.inList() && (n.shape == mapping || !n.children[0].isScalar()) {
		return "", false
	}
	text = flow(n)
	return text, len(text) < room && !slices.ContainsFunc(n.children, (*Node).isParagraph)
}

// paragraph is whole lines of printable ASCII, which a literal block holds as they are.
var paragraph = regexp.MustCompile(`^[!-~][ -~]*\n([ -~]*[!-~]\n)+$`)

func (n *Node) isParagraph() bool { return n.shape == text && paragraph.MatchString(n.text) }

func (n *Node) inList() bool {
	return n != nil && (n.shape != list && n.key == "" && n.parent != nil || n.parent.inList())
}

func flow(n *Node) string {
	switch n.shape {
	case number:
		return n.text
	case text:
		return scalar(n.text)
	}
	var parts []string
	for _, child := range n.written() {
		if n.shape == mapping {
			parts = append(parts, scalar(child.key)+": "+flow(child))
		} else {
			parts = append(parts, flow(child))
		}
	}
	if n.shape == mapping {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

var plainText = regexp.MustCompile(`^[\w/][-\w./@=%]*$`)

// scalar quotes what any YAML reader could take for something else than text. Go's escapes are all YAML's too.
func scalar(text string) string {
	_, isBool := document.ParseBool(text)
	if plainText.MatchString(text) && !isBool &&
		(&yaml.Node{Kind: yaml.ScalarNode, Value: text}).ShortTag() == "!!str" {
		return text
	}
	return strconv.Quote(text)
}
