package diff_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/loader"
)

// file is a cluster file that is easy to edit. Its values are YAML.
type file struct {
	keys  map[string]string
	hosts []entry
	// beside holds the commit's other files.
	beside map[string]string
}

type entry struct {
	name, address string
	roles         []string
	more          string
}

func newFile() file {
	return file{
		keys:   map[string]string{"name": "prod", "kubernetes": "{version: 1.33.4}", "etcd": "{version: 3.5.16}"},
		beside: map[string]string{},
	}
}

func (f file) clone() file {
	return file{maps.Clone(f.keys), slices.Clone(f.hosts), maps.Clone(f.beside)}
}

func (f *file) find(name string) int {
	return slices.IndexFunc(f.hosts, func(e entry) bool { return e.name == name })
}

func (f *file) put(e entry) {
	if i := f.find(e.name); i >= 0 {
		f.hosts[i] = e
		return
	}
	f.hosts = append(f.hosts, e)
}

func (f *file) drop(name string) {
	f.hosts = slices.DeleteFunc(f.hosts, func(e entry) bool { return e.name == name })
}

func (f file) String() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(f.keys)) {
		fmt.Fprintf(&text, "%s: %s\n", key, f.keys[key])
	}
	text.WriteString("hosts:\n")
	for _, e := range f.hosts {
		fmt.Fprintf(&text, "- {name: %s, address: %s, roles: [%s], %s}\n",
			e.name, e.address, strings.Join(e.roles, ", "), e.more)
	}
	return text.String()
}

func (f file) text() []byte {
	return []byte("apiVersion: keelson.dev/v1\nkind: Cluster\n" + f.String())
}

func (f file) tree() fstest.MapFS {
	tree := fstest.MapFS{"cluster.yaml": {Data: f.text()}}
	for name, content := range f.beside {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return tree
}

func (f file) load() (*bundle.Bundle, error) {
	loaded, err := loader.Loader{}.Commit(context.Background(), f.tree(), "cluster.yaml", "cluster.yaml")
	if err == nil {
		loaded.Commit = loaded.Digest
	}
	return loaded, err
}
