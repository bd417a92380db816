package observe

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"testing"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/versioned"
	"keelson.dev/keelson/state"
)

func v1Objects() []state.Object {
	return []state.Object{
		{ObjectID: state.ObjectID{Kind: "Namespace", Name: "network"}, Addon: "network"},
		{
			ObjectID: state.ObjectID{Group: "apps", Kind: "DaemonSet", Namespace: "network", Name: "agent"},
			Addon:    "network",
			Digest:   "1111",
			Fields:   "2222",
			Keep:     true,
		},
	}
}

func TestInventoryFormat1(t *testing.T) {
	expect.Same(t, v1Objects(), expect.Must(decodeInventory(expect.Must(os.ReadFile("testdata/v1/inventory.json.gz")))))
}

func TestAnInventoryIsReadWholeOrNotAtAll(t *testing.T) {
	packed := expect.Must(encodeInventory(v1Objects()))
	expect.Same(t, v1Objects(), expect.Must(decodeInventory(packed)))
	for length := range len(packed) {
		_, err := decodeInventory(packed[:length])
		expect.Error(t, err, "it is damaged")
	}
}

func TestANewerInventoryIsRefused(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	expect.Must(packer.Write([]byte(`{"objects":{},"formatVersion":2}`)))
	expect.Same(t, nil, packer.Close())
	_, err := decodeInventory(packed.Bytes())
	expect.Same(t, true, errors.Is(err, versioned.ErrNewer))
	expect.Error(t, err, "it has format 2, and this release reads up to 1; use a newer Keelson")
}
