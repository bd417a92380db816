// Package bundle is everything that Keelson takes from one commit: the cluster
// file, the files that it names, and its add-ons. It reads only the tree that it is given.
package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/input"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// In format 1, the stored spec and the digest had the defaults filled in.
const formatVersion = 2

// Bundle is one commit's content.
type Bundle struct {
	FormatVersion int `json:"formatVersion"`
	// Commit is empty for a file that is not committed.
	Commit string `json:"commit"`
	// Time is when the commit was made. The state keeps it.
	Time time.Time `json:"-"`
	// Digest is the same for two commits that say the same, whatever the release that reads them.
	Digest string `json:"digest"`
	// Given is what the file says, and Spec is that with this release's defaults.
	Given *spec.Cluster     `json:"spec"`
	Spec  *spec.Cluster     `json:"-"`
	Files map[string][]byte `json:"files,omitempty"`
	// Addons are the commit's own objects, and Objects those with Keelson's, in the order of applying.
	Addons  []addon.Object `json:"addons,omitempty"`
	Objects []addon.Object `json:"-"`
}

// InvalidError means that the content is at fault, so trying again cannot help.
type InvalidError struct{ Err error }

func (e *InvalidError) Error() string { return e.Err.Error() }
func (e *InvalidError) Unwrap() error { return e.Err }

// Load reads the cluster file at name, and what it names. Errors call the file label.
func Load(tree fs.FS, name, label string) (*Bundle, error) {
	loaded, err := load(tree, name, label)
	if err != nil {
		return nil, &InvalidError{err}
	}
	return loaded, nil
}

func load(tree fs.FS, name, label string) (*Bundle, error) {
	tree = input.Tree(tree, name)
	data, err := fs.ReadFile(tree, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; commit it, or name the cluster file with --path", label)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", label, err)
	}
	cluster, err := spec.ParseGiven(label, data)
	if err != nil {
		return nil, err
	}
	dir, files := path.Dir(name), map[string][]byte{}
	var problems []error
	for _, file := range cluster.Files() {
		if files[file], err = fs.ReadFile(tree, path.Join(dir, file)); err != nil {
			problems = append(problems, fmt.Errorf("%s names %s, which cannot be read: %w; commit the file or correct its path", label, file, err))
		}
	}
	for _, hook := range cluster.Hooks {
		if fault := scriptFault(files[hook.Script]); fault != "" {
			problems = append(problems, fmt.Errorf("%s: the script %s of the hook %q %s", label, hook.Script, hook.Name, fault))
		}
	}
	problems = append(problems, checkAuthorities(label, cluster, files)...)
	problems = append(problems, checkAccessFiles(label, cluster, files)...)
	objects, err := addon.Load(tree, dir, cluster.WithDefaults().Addons)
	if err := errors.Join(append(problems, err)...); err != nil {
		return nil, err
	}
	return New(cluster, files, objects)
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

// New makes a bundle of parts that have been read.
func New(given *spec.Cluster, files map[string][]byte, addons []addon.Object) (*Bundle, error) {
	b := &Bundle{FormatVersion: formatVersion, Given: given, Files: files, Addons: addons}
	var err error
	if b.Digest, err = b.digestWith(given); err != nil {
		return nil, err
	}
	return b, b.complete()
}

func (b *Bundle) digestWith(cluster *spec.Cluster) (string, error) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(cluster); err != nil {
		return "", err
	}
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		fmt.Fprintf(hash, "%q %x\n", name, sha256.Sum256(b.Files[name]))
	}
	for _, object := range b.Addons {
		fmt.Fprintln(hash, object.Addon, object.Digest)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16]), nil
}

// FirstDigest is the digest that the same commit had in format 1.
func (b *Bundle) FirstDigest() string {
	if b.Given == nil {
		return b.Digest
	}
	// What Given holds has been encoded once already, and defaults are constants.
	digest, _ := b.digestWith(b.Given.WithFirstDefaults())
	return digest
}

// complete adds the defaults and the built-in objects, which are never stored:
// they belong to the release, not to the commit.
func (b *Bundle) complete() error {
	b.Spec = b.Given.WithDefaults()
	builtin, err := addon.Builtin(b.Spec)
	if err == nil {
		b.Objects, err = addon.Join(builtin, b.Addons)
	}
	return err
}

// Encode gives the bundle's stored form, which may hold the data of Secrets.
func (b *Bundle) Encode() ([]byte, error) { return json.Marshal(b) }

// Decode reads what Encode wrote. What a later release wrote fails with state.ErrNewerFormat.
func Decode(data []byte) (*Bundle, error) {
	// The version is read alone first: a newer format may change any other field.
	var head struct {
		FormatVersion int `json:"formatVersion"`
	}
	if json.Unmarshal(data, &head) == nil && head.FormatVersion > formatVersion {
		return nil, fmt.Errorf("it was %w: it has format %d, and this release reads up to %d; use a newer Keelson",
			state.ErrNewerFormat, head.FormatVersion, formatVersion)
	}
	var b Bundle
	// The decoder's own error could quote a Secret.
	if json.Unmarshal(data, &b) != nil || b.FormatVersion < 1 || b.Given == nil || b.Given.WithDefaults().CheckStored() != nil {
		return nil, errors.New("it is damaged")
	}
	b.FormatVersion = formatVersion
	return &b, b.complete()
}

// SecretName is the name under which the bundle with this digest is stored.
func SecretName(digest string) string { return "commit-" + digest + ".json" }
