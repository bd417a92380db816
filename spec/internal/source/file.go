// Package source reads another installer's file, and remembers what was read,
// so that the rest can be listed. Its remarks name keys and never show a value,
// since any value may be a secret.
package source

import (
	"cmp"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Remark is something to tell about a key. Line is zero where the file does not have the key.
type Remark struct {
	Line                 int
	Key, Message, Remedy string
}

// File is a document with what has been said about it.
type File struct {
	Root *Value
	// Faults keep the file from being converted.
	Faults []Remark
	notes  []Remark
}

// Open starts on a tree from document.Read.
func Open(root *yaml.Node) *File {
	file := &File{}
	file.Root = &Value{file: file, node: root, line: root.Line}
	return file
}

// Option stands for a value that comes from outside the file.
func (f *File) Option(name string) *Value { return &Value{file: f, parent: &Value{}, name: name} }

// Unread lists the outermost values that nothing has read, less those that say nothing.
func (f *File) Unread() (unread []*Value) {
	var visit func(*Value)
	visit = func(value *Value) {
		switch {
		case value.taken:
		case value.opened:
			for _, child := range value.children {
				visit(child)
			}
		case !value.Blank():
			unread = append(unread, value)
		}
	}
	visit(f.Root)
	return unread
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// Notes lists what was noted, by line. What holds for several items of a list is said once, with [*].
func (f *File) Notes() (notes []Remark) {
	slices.SortStableFunc(f.notes, func(a, b Remark) int { return cmp.Compare(a.Line, b.Line) })
	first := map[Remark]int{}
	for _, note := range f.notes {
		kind := Remark{0, listIndex.ReplaceAllString(note.Key, "[*]"), note.Message, note.Remedy}
		if i, said := first[kind]; !said {
			first[kind] = len(notes)
			notes = append(notes, note)
		} else if notes[i].Key != note.Key {
			notes[i].Key = kind.Key
		}
	}
	return notes
}
