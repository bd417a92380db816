package executor

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"testing"

	"keelson.dev/keelson/state"
)

func v1Objects() []state.Object {
	return []state.Object{
		{ObjectID: state.ObjectID{Kind: "Namespace", Name: "network"}, Addon: "network"},
		{ObjectID: state.ObjectID{Group: "apps", Kind: "DaemonSet", Namespace: "network", Name: "agent"}, Addon: "network", Digest: "1111", Fields: "2222", Keep: true},
	}
}

func TestInventoryFormat1(t *testing.T) {
	same(t, v1Objects(), must(decodeInventory(must(os.ReadFile("testdata/v1/inventory.json.gz")))))
}

func TestAnInventoryIsReadWholeOrNotAtAll(t *testing.T) {
	packed := must(encodeInventory(v1Objects()))
	same(t, v1Objects(), must(decodeInventory(packed)))
	for length := range len(packed) {
		_, err := decodeInventory(packed[:length])
		wantError(t, err, "it is damaged")
	}
}

func TestANewerInventoryIsRefused(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write([]byte(`{"objects":{},"formatVersion":2}`)))
	same(t, nil, packer.Close())
	_, err := decodeInventory(packed.Bytes())
	same(t, true, errors.Is(err, state.ErrNewerFormat))
	wantError(t, err, "it has format 2, and this release reads up to 1; use a newer Keelson")
}
