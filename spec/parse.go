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

// Parse reads, completes and validates a cluster file. The name only labels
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
	root, fault := document.Read(data)
	if fault != nil {
		return nil, unreadable(name, fault)
	}
	r := newReport(name)
	r.lines[""] = root.Line
	if !r.checkOutline(root) {
		return nil, r.err()
	}
	var cluster Cluster
	if err := decode(newWalker(r).value(root, reflect.TypeFor[Cluster](), ""), &cluster); err != nil {
		r.add("", "the file cannot be decoded: "+err.Error(), "report this as a bug in Keelson")
		return nil, r.err()
	}
	cluster.foldNames()
	filled := cluster.WithDefaults()
	// A zero that the file gives is left for validation to refuse.
	if r.given("api.port") {
		filled.API.Port = cluster.API.Port
	}
	if given := cluster.Etcd.Snapshots; given != nil && r.given("etcd.snapshots.keep") {
		filled.Etcd.Snapshots.Keep = given.Keep
	}
	r.checkCluster(filled)
	if err := r.err(); err != nil {
		return nil, err
	}
	cluster.canonicalize()
	return &cluster, nil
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
	for _, entry := range document.Entries(root) {
		if entry.Key.Value == "hosts" && entry.Value.Kind == yaml.SequenceNode && len(entry.Value.Content) > maxHosts {
			r.addAt(entry.Key.Line, "hosts", pastLimit(len(entry.Value.Content), "hosts", maxHosts),
				"split them into several clusters")
			return false
		}
	}
	return true
}

// decode fills the cluster from the walker's tree. The walker has reported every
// unknown key with its line, and has given each scalar its field's type.
func decode(tree jsonValue, cluster *Cluster) error {
	data, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(cluster)
}
