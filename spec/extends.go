package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

const (
	maxBases       = 16
	neverInherited = "it is never inherited"
)

// uninheritedKeys say which cluster a file is, and so never pass from a base to a file that extends it.
func uninheritedKeys() []string { return []string{"name", "after"} }

// Source is a cluster file's place in its repository.
type Source struct {
	// Name is its path from the top, and Label what errors call it.
	Name, Label string
	// Read gives the file at another such path. Without it, a file can extend none.
	Read func(name string) ([]byte, error)
}

// sourceFile is the cluster file, or one of its bases.
type sourceFile struct {
	name, label string
	root        *yaml.Node
}

func (f *sourceFile) layer() layer { return layer{node: f.root, file: f} }

// Chain is a cluster file and its bases, read as YAML, up to one that is at fault.
type Chain struct {
	files []*sourceFile
	err   error
}

// Chain takes the cluster file's text, and reads each base.
func (s Source) Chain(data []byte) Chain {
	files, err := s.follow(data)
	return Chain{files, err}
}

// Bases lists the paths of the files that the cluster file extends, the nearest first.
func (c Chain) Bases() (names []string) {
	for _, base := range c.files[1:] {
		names = append(names, base.name)
	}
	return names
}

// follow gives the files that it has come to, also with an error.
func (s Source) follow(data []byte) (files []*sourceFile, err error) {
	files = []*sourceFile{{name: s.Name, label: s.Label}}
	for {
		file := files[len(files)-1]
		var fault *document.Fault
		if file.root, fault = document.Read(data); fault != nil {
			return files, unreadable(file.label, fault)
		}
		r := newReport(file)
		if !r.checkOutline(file.root) {
			return files, r.err()
		}
		base := s.baseOf(r, files)
		if base == nil {
			return files, r.err()
		}
		files = append(files, base)
		if data, err = s.Read(base.name); err != nil {
			r.refuseBase(base, err)
			return files, r.err()
		}
	}
}

// baseOf finds the file that the last of these extends, if it can have one.
func (s Source) baseOf(r *report, files []*sourceFile) *sourceFile {
	const at keyPath = "extends"
	entries := document.Entries(r.file.root)
	i := slices.IndexFunc(entries, func(entry document.Entry) bool { return entry.Key.Value == string(at) })
	if i < 0 || isAbsent(entries[i].Value, reflect.TypeFor[string]()) {
		return nil
	}
	r.lines[at] = entries[i].Key.Line
	if entries[i].Value.Kind == yaml.SequenceNode {
		r.reject(at, "a file extends only one other", "name one, which may extend the next")
		return nil
	}
	written, _ := newWalker(r).value(entries[i].Value, reflect.TypeFor[string](), at).(string)
	r.checkRepositoryFile(at, written)
	base := &sourceFile{name: path.Join(path.Dir(r.file.name), written)}
	base.label = path.Join(path.Dir(r.file.label), written)
	// The label may start with a revision, or with the way to the repository's top.
	if top, ok := strings.CutSuffix(s.Label, s.Name); ok && (top == "" || strings.ContainsAny(top[len(top)-1:], "/:")) {
		base.label = top + base.name
	}
	switch {
	case len(r.errors) > 0:
	case s.Read == nil:
		r.add(at, "this file stands in no repository, so its base cannot be read", "write the base's keys into it")
	case !fs.ValidPath(base.name):
		r.add(at, quote(written)+" leads out of the repository",
			"commit the base beside the clusters, and give its path from this file's directory")
	case slices.ContainsFunc(files, func(file *sourceFile) bool { return file.name == base.name }):
		var trail []string
		for _, file := range files {
			trail = append(trail, file.label)
		}
		r.add(at, "these files extend each other: "+strings.Join(trail, " -> ")+" -> "+base.label,
			"delete this key, or name another file")
	case len(files) > maxBases:
		r.add(at, pastLimit(len(files), "bases", maxBases), "join some of them")
	default:
		return base
	}
	return nil
}

func (r *report) refuseBase(base *sourceFile, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		r.add("extends", base.label+" does not exist", "commit it, or correct its path from this file's directory")
		return
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	cause, remedy, _ := strings.Cut(err.Error(), "; ")
	r.add("extends", base.label+" cannot be read: "+cause, cmp.Or(remedy, "name a YAML file"))
}

// inherit lays each file of a chain over the next.
func (w walker) inherit(files []*sourceFile) (merged pairs) {
	// withheld has the nearest base that gives each key which is not inherited.
	withheld := map[string]place{}
	for i, file := range slices.Backward(files) {
		own := slices.DeleteFunc(w.pairsOf(file.layer()), func(one pair) bool { return isExtension(one.key.Value) })
		for _, name := range uninheritedKeys() {
			inBase, isWithheld := withheld[name]
			one, given := own.given(name)
			switch {
			case i > 0 && given:
				withheld[name] = place{file, one.key.Line, keyPath(name)}
			case i == 0 && isWithheld && own.index(name) < 0:
				w.reject(keyPath(name), fmt.Sprintf("%s sets this key on line %d, but %s",
					inBase.file.label, inBase.line, neverInherited), "give it in each cluster's own file")
			}
		}
		if i > 0 {
			_, own = own.split(uninheritedKeys()...)
		}
		if i == len(files)-1 {
			merged = own
		} else {
			merged = w.mergePairs(merged, own, reflect.TypeFor[Cluster]())
		}
	}
	return merged
}

// Mention is where a base names a file, and the path as it stands there.
type Mention struct {
	File string
	Line int
	Path string
}

func (m Mention) String() string { return fmt.Sprintf("%s:%d", m.File, m.Line) }

// rebase makes each path that a base gives count from the cluster file's directory, as that file's own do.
// It returns their mentions, by the new paths.
func (r *report) rebase(c *Cluster) map[string]Mention {
	mentions := map[string]Mention{}
	c.eachRepositoryPath(func(at keyPath, name *string) {
		from := r.placeOf(at)
		// A path that is at fault stays as it was written, for validation to refuse.
		if from.file == r.file || *name == "" || !newReport(from.file).checkRepositoryPath(at, *name) {
			return
		}
		rebased, err := filepath.Rel(path.Dir(r.file.name), path.Join(path.Dir(from.file.name), *name))
		if err == nil {
			mentions[rebased] = Mention{from.file.label, from.line, *name}
			*name = rebased
		}
	})
	return mentions
}

// eachRepositoryPath visits every key whose value is a path in the repository.
func (c *Cluster) eachRepositoryPath(visit func(at keyPath, name *string)) {
	for i := range c.Hooks {
		visit(keyPath("hooks").index(i).key("script"), &c.Hooks[i].Script)
	}
	for i := range c.Registries {
		visit(keyPath("registries").index(i).key("ca"), &c.Registries[i].CA)
	}
	for i := range c.Addons {
		addon, at := &c.Addons[i], keyPath("addons").index(i)
		visit(at.key("path"), &addon.Path)
		for j := range addon.Values {
			visit(at.key("values").index(j), &addon.Values[j].File)
		}
	}
	sources := func(owner keyPath, components Components) {
		for _, name := range componentNames() {
			files := components[name].Files
			for i := range files {
				visit(owner.key("components").key(string(name)).key("files").index(i).key("source"), &files[i].Source)
			}
		}
	}
	sources("", c.Components)
	for i, host := range c.Hosts {
		sources(keyPath("hosts").index(i), host.Components)
	}
}
