package document

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	curlyQuotes = "“”„‘’‚«»"
	oddSpaces   = "\u00a0\u2007\u202f\u200b\u3000\ufeff"
)

var (
	libraryError  = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
	oddIndent     = regexp.MustCompile(`^[^#"']*[` + oddSpaces + `]`)
	slashComment  = regexp.MustCompile(`^\s*//|^[^#"']*\s//\s`)
	curlyValue    = regexp.MustCompile(`^[^#]*[` + curlyQuotes + `]`)
)

func tabFault(line int) *Fault {
	return &Fault{line, "this line is indented with a tab", "indent with spaces"}
}

func curlyFault(line int) *Fault {
	return &Fault{line, "curly quotes are not quotes to YAML", `retype them as straight ones (")`}
}

func spaceFault(line int) *Fault {
	return &Fault{line, "this line holds a no-break or invisible space", "retype it with ordinary spaces"}
}

// Mistyped names what a word processor or a web page did to an unquoted scalar.
func Mistyped(node *yaml.Node) *Fault {
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return nil
	}
	switch {
	case strings.TrimLeft(node.Value, curlyQuotes) != node.Value:
		return curlyFault(node.Line)
	case strings.Trim(node.Value, oddSpaces) != node.Value:
		return spaceFault(node.Line)
	}
	return nil
}

// Illegible names what would have a value read as something else than its author meant.
func Illegible(node *yaml.Node) *Fault {
	known := []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}
	if node.Style&yaml.TaggedStyle != 0 && !slices.Contains(known, node.ShortTag()) {
		return &Fault{
			node.Line, "YAML tags are not supported", "remove the tag, or put quotes round text that starts with !",
		}
	}
	return Mistyped(node)
}

// syntaxFault looks for the cause behind the library's error. That names the
// line where the enclosing block starts, so the cause stands there or later.
func syntaxFault(text []byte, err error) *Fault {
	line, problem := 1, err.Error()
	if match := libraryError.FindStringSubmatch(problem); match != nil {
		if number, err := strconv.Atoi(match[1]); err == nil {
			line = number
		}
		problem = match[2]
	}
	if strings.Contains(problem, "exceeded max depth") {
		return tooDeep(line)
	}
	if match := unknownAnchor.FindStringSubmatch(problem); match != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+match[1]))
		// The name is not shown: it may be a password that starts with *.
		return &Fault{
			1 + bytes.Count(before, []byte("\n")), "no anchor of this name stands before this alias",
			"define the anchor higher up, or put quotes round text that starts with *",
		}
	}
	if before, _, found := bytes.Cut(text, []byte("//")); found && len(bytes.TrimSpace(before)) == 0 {
		// YAML takes the comment for text, and stumbles only lines later.
		line = 1 + bytes.Count(before, []byte("\n"))
	}
	number := 0
	for content := range bytes.Lines(text) {
		number++
		near := number <= line+1
		switch {
		case number < line-1:
		case tabIndent.Match(content) && (near || strings.Contains(problem, "tab character")):
			return tabFault(number)
		case bytes.HasPrefix(content, []byte("```")):
			return &Fault{number, "a Markdown code fence was copied with the text", "delete the lines of backticks"}
		case near && slashComment.Match(content):
			return &Fault{number, "// does not start a comment", "use #, or delete the comment"}
		case near && oddIndent.Match(content):
			return spaceFault(number)
		case near && curlyValue.Match(content):
			return curlyFault(number)
		}
	}
	return &Fault{
		line, "this is not valid YAML: " + problem, "check the indentation, brackets and quotes from this line on",
	}
}

// Retyped is a mistyped scalar as its author meant it.
func Retyped(text string) string { return strings.Trim(text, curlyQuotes+oddSpaces) }
