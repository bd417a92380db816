package statestore

import (
	"encoding"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// v3State is the state of format 1, with every key that has been added since.
func v3State(t *testing.T) *state.State {
	want, at := v1State(t), v1Time
	want.Objects, want.Cluster.Storage = nil, map[string]state.Storage{"web-1": v2Storage()}
	want.Fence = state.Fence{
		Epoch: state.Epoch{
			Serial: 3, Nonce: "n3", Time: at, State: "/var/lib/keelson", Machine: "runner",
			Commit: "abcd", CommitTime: at.Add(-time.Hour),
		},
		Earlier: []string{"n1", "n2"}, Sealed: true, Reached: map[string]uint64{"cp-1": 3},
	}
	want.Accepted.Render = 1
	want.Accepted.Time = at
	want.Accepted.Recovered = true
	want.Completed.Render = 1
	want.Accepted.Branch = "main"
	host := want.Hosts["cp-1"]
	host.Reboot = true
	host.RebootRequest = "r1"
	host.Unproven = state.UnprovenJoin
	host.Defragmented = at
	host.Rewound = true
	want.Hosts["cp-1"] = host
	cluster := &want.Cluster
	cluster.Leftovers = []state.Leftover{
		{ClusterID: cluster.ID, Host: host.Entry, EtcdDir: "/var/lib/etcd", Purge: true, KeepUntil: at},
	}
	cluster.Phase = state.Destroying
	cluster.Destruction = &state.Destruction{From: state.Running, SkipHooks: true, Request: "r3"}
	cluster.Restore = &state.Restore{
		Token: "t1", From: "cp-1", Discard: []string{"cp-2"}, Request: "r2", Cancellable: true, Previous: want.Accepted,
		Etcd: spec.Version{Major: 3, Minor: 5, Patch: 16}, Kubernetes: spec.Version{Major: 1, Minor: 33, Patch: 4},
	}
	cluster.Refresh = &state.Refresh{Since: at, StaleCaches: true}
	cluster.RotationRequest = &state.Request{Kind: state.RequestRotate, Keys: []state.KeyKind{state.KeyCA}}
	return want
}

func TestFormat3State(t *testing.T) {
	s := newSite(t)
	expect.OK(t, os.CopyFS(s.dir, os.DirFS("../testdata/v3")))
	same(t, v3State(t), s.state())
}

// An older release refuses a format that it does not know by name, but takes an unknown key for damage.
func TestKeysAreAddedOnlyWithAFormatVersion(t *testing.T) {
	keys := slices.Concat(
		jsonKeys("state", reflect.TypeFor[state.State]()),
		jsonKeys("pass", reflect.TypeFor[state.Pass]()),
		jsonKeys("request", reflect.TypeFor[state.Request]()),
	)
	file := fmt.Sprintf("../testdata/v%d/keys.txt", state.FormatVersion)
	recorded := strings.Fields(string(expect.Must(os.ReadFile(file))))
	for _, key := range keys {
		if !slices.Contains(recorded, key) {
			t.Errorf("%s lacks %s; if that format has been released, raise FormatVersion", file, key)
		}
	}
	for _, key := range recorded {
		if !slices.Contains(keys, key) {
			t.Errorf("%s is no longer read, but %s has it", key, file)
		}
	}
}

func jsonKeys(path string, of reflect.Type) (keys []string) {
	switch pointer := reflect.PointerTo(of); {
	case pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()),
		pointer.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path}
	case of == reflect.TypeFor[spec.Host]() && !strings.HasSuffix(path, ".hosts"),
		of == reflect.TypeFor[state.Revision]() && !strings.HasSuffix(path, ".accepted"):
		// Its keys are listed once.
		return []string{path}
	case of.Kind() == reflect.Pointer, of.Kind() == reflect.Slice, of.Kind() == reflect.Map:
		return jsonKeys(path, of.Elem())
	case of.Kind() != reflect.Struct:
		return []string{path}
	}
	for field := range of.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			keys = append(keys, jsonKeys(path, field.Type)...)
		case field.IsExported() && name != "-":
			keys = append(keys, jsonKeys(path+"."+name, field.Type)...)
		}
	}
	return keys
}
