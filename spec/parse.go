package spec

import (
	"bytes"
	"encoding/json"
	"reflect"

	"go.yaml.in/yaml/v3"

	"keelson.dev/keelson/spec/internal/document"
)

// Limits beyond those of the document itself.
const (
	maxHosts          = 20_000
	maxComponentFiles = 256
	maxKeyLength      = 512
	maxErrors         = 1000
)

// Parse reads, completes and validates a cluster file that extends no other. The name only labels
// errors. A non-nil error is an Errors with every problem found.
func Parse(name string, data []byte) (*Cluster, error) {
	given, err := ParseGiven(name, data)
	if err != nil {
		return nil, err
	}
	return given.WithDefaults(), nil
}

// ParseGiven is Parse without the defaults, which belong to the release and not to the file.
func ParseGiven(name string, data []byte) (*Cluster, error) {
	parsed, err := Source{Label: name}.Parse(data)
	return parsed.Given, err
}

// Parsed is a cluster file with its bases and pools resolved. It is the same however the user has shared the keys out.
type Parsed struct {
	Given *Cluster
	// Inherited has the paths in Given that a base names.
	Inherited map[string]Mention
}

// Parse is ParseGiven for a file that may extend others.
func (s Source) Parse(data []byte) (Parsed, error) { return s.Chain(data).Parse() }

// Parse merges, completes and validates the files.
func (c Chain) Parse() (Parsed, error) {
	if c.err != nil {
		return Parsed{}, c.err
	}
	r := newReport(c.files[0])
	r.extends = len(c.files) > 1
	w := newWalker(r)
	top, shared, ok := w.resolvePools(w.inherit(c.files))
	var cluster Cluster
	if !ok || !w.decode(w.mapOf(r.file.layer(), top).node, &cluster) {
		return Parsed{}, r.err()
	}
	parsed := Parsed{Given: &cluster, Inherited: r.rebase(&cluster)}
	cluster.foldNames()
	filled := cluster.WithDefaults()
	// A zero that the file gives is left for validation to refuse.
	if r.given("api.port") {
		filled.API.Port = cluster.API.Port
	}
	if given := cluster.Etcd.Snapshots; given != nil && r.given("etcd.snapshots.keep") {
		filled.Etcd.Snapshots.Keep = given.Keep
	}
	r.checkSharing(filled, shared)
	r.checkCluster(filled)
	if err := r.err(); err != nil {
		return Parsed{}, err
	}
	cluster.canonicalize()
	return parsed, nil
}

func unreadable(name string, fault *document.Fault) Errors {
	return Errors{{File: name, Line: fault.Line, Message: fault.Message, Remedy: fault.Remedy}}
}

// checkOutline refuses files in which a list of every problem would be noise.
func (r *report) checkOutline(root *yaml.Node) bool {
	const header = "start it with apiVersion: " + APIVersion + " and kind: " + Kind
	if root.Kind != yaml.MappingNode {
		r.add("", "a cluster file is a map of keys, and this is "+document.Describe(root), header)
		return false
	}
	if fault := document.Illegible(root); fault != nil {
		r.add("", fault.Message, fault.Remedy)
		return false
	}
	for _, entry := range document.Entries(root) {
		if entry.Key.Value == "hosts" && entry.Value.Kind == yaml.SequenceNode && len(entry.Value.Content) > maxHosts {
			r.addAt(entry.Key.Line, "hosts", pastLimit(len(entry.Value.Content), "hosts", maxHosts),
				"split them into several clusters")
			return false
		}
	}
	return true
}

// decode walks a top-level map, and fills a struct from the outcome. The walk reports every
// unknown key with its line, and gives each scalar its field's type.
func (w walker) decode(node *yaml.Node, into any) bool {
	data, err := json.Marshal(w.value(node, reflect.TypeOf(into), ""))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
	}
	if err != nil {
		w.add("", "the file cannot be decoded: "+err.Error(), "report this as a bug in Keelson")
	}
	return err == nil
}
