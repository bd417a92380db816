package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/spec"
)

// Addons reads add-ons whose paths are relative to dir, the cluster file's
// directory in the tree. The objects stand in the order of applying: custom
// resource definitions, Namespaces, then the rest as written.
func Addons(tree fs.FS, dir string, addons []spec.Addon) ([]addon.Object, error) {
	var all []addon.Sourced
	var problems []error
	for _, named := range addons {
		found, err := loadAddon(tree, dir, named.Path)
		if err != nil {
			problems = append(problems, fmt.Errorf("add-on %s: %w", named.Name, err))
			continue
		}
		for _, object := range found {
			object.Addon, object.Keep = named.Name, named.Prune != nil && !*named.Prune
			all = append(all, object)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return addon.Arrange(all)
}

func loadAddon(tree fs.FS, dir, relative string) ([]addon.Sourced, error) {
	name, info, err := locate(tree, dir, relative)
	if err != nil {
		return nil, err
	}
	var found []addon.Sourced
	switch {
	case info.IsDir():
		found, err = loadDirectory(tree, name)
	case isKustomization(path.Base(name)):
		found, err = kustomize(tree, path.Dir(name))
	default:
		found, err = loadFile(tree, name)
	}
	// Taken at its word, an emptied file would prune all that it held.
	if err == nil && len(found) == 0 {
		return nil, fmt.Errorf("%s holds no object; add a manifest, or remove the add-on", name)
	}
	return found, err
}

// locate finds a path that is relative to dir.
func locate(tree fs.FS, dir, relative string) (string, fs.FileInfo, error) {
	if remote.MatchString(relative) {
		// A URL can hold a token, so it is not quoted.
		return "", nil, errors.New(
			"it names a URL or a remote repository; commit those files to this repository, and name them by path")
	}
	name := path.Join(".", dir, relative)
	if relative == "" || path.IsAbs(relative) || !fs.ValidPath(name) {
		return "", nil, fmt.Errorf("%q is not a relative path inside the repository", relative)
	}
	info, err := fs.Stat(tree, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%s does not exist; commit it, or correct the path", name)
	}
	return name, info, err
}

// loadDirectory reads a directory's manifests in the order of their names. Where a
// directory has a kustomization, that alone says what the directory holds.
func loadDirectory(tree fs.FS, dir string) ([]addon.Sourced, error) {
	entries, err := fs.ReadDir(tree, dir)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isKustomization(entry.Name()) }) {
		return kustomize(tree, dir)
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	var all []addon.Sourced
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		// Unlike the entry, this follows a link to a directory.
		name := path.Join(dir, entry.Name())
		info, err := fs.Stat(tree, name)
		if err != nil {
			return nil, err
		}
		var found []addon.Sourced
		switch {
		case info.IsDir():
			found, err = loadDirectory(tree, name)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
			found, err = loadFile(tree, name)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func loadFile(tree fs.FS, name string) ([]addon.Sourced, error) {
	text, err := fs.ReadFile(tree, name)
	if err != nil {
		return nil, err
	}
	return parseFile(name, text)
}

func parseFile(name string, text []byte) ([]addon.Sourced, error) {
	objects, err := addon.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	found := make([]addon.Sourced, len(objects))
	for i, object := range objects {
		found[i] = addon.Sourced{Object: object, File: name}
	}
	return found, nil
}
