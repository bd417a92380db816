// Package loader reads a commit into a bundle: the cluster file, the files that it names, and its add-ons. It reads
// only the file tree and the store of charts that it is given, and runs no other program. Its errors never quote a
// Secret's data.
package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/input"
)

// Commit reads the cluster file at name, and what it names. Errors call the file label.
func (l Loader) Commit(ctx context.Context, tree fs.FS, name, label string) (*bundle.Bundle, error) {
	return l.File(ctx, ClusterFile{Tree: tree, Name: name, Label: label})
}

// File is Commit for a file that has been found.
func (l Loader) File(ctx context.Context, file ClusterFile) (*bundle.Bundle, error) {
	loaded, err := l.load(ctx, file)
	if err != nil {
		return nil, &bundle.InvalidError{Err: err}
	}
	return loaded, nil
}

func (l Loader) load(ctx context.Context, file ClusterFile) (*bundle.Bundle, error) {
	parsed, err := file.Parse()
	if err != nil {
		return nil, err
	}
	cluster, label := parsed.Given, file.Label
	sealed := newSealedFiles(input.TreeWithSOPS(file.Tree, file.Name), l.Identities)
	tree := input.Tree(file.Tree, file.Name)
	dir := path.Dir(file.Name)
	named, problems := readNamedFiles(sealed, dir, label, parsed)
	files := named.visible()
	for _, hook := range cluster.Hooks {
		if fault := scriptFault(files[hook.Script]); fault != "" {
			where, written := mention(label, parsed, hook.Script)
			problems = append(problems,
				fmt.Errorf("%s: the script %s of the hook %q %s", where, written, hook.Name, fault))
		}
	}
	problems = append(problems, checkAuthorities(label, parsed, files)...)
	problems = append(problems, checkAccessFiles(label, parsed, files)...)
	reader := &commitReader{
		Loader: l, ctx: ctx, tree: tree, sealed: sealed, dir: dir, cluster: cluster.WithDefaults(),
		inherited: parsed.Inherited,
	}
	reader.charts = l.Charts.Client(cluster.Registries, files)
	content, err := reader.addons()
	problems = append(problems, err, checkFit(reader.cluster, content))
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return bundle.New(bundle.Bundle{
		Given: cluster, Files: named.files, Encrypted: named.encrypted, Locked: named.locked, Content: content,
	})
}

// scriptFault says why a script could not run on a host.
func scriptFault(script []byte) string {
	first, _, _ := bytes.Cut(script, []byte("\n"))
	switch {
	case bytes.IndexByte(script, 0) >= 0:
		return "is not plain text; save it as UTF-8"
	case bytes.HasPrefix(script, []byte("\ufeff")):
		return "starts with a byte-order mark; save it without one"
	case bytes.HasSuffix(first, []byte("\r")):
		return "has Windows line ends (CRLF); save it with LF"
	}
	return ""
}
