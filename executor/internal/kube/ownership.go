package kube

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/state"
)

// ownedFields digests which fields Keelson has applied, and not their values:
// the server takes a field from its owner when anyone else changes it.
func ownedFields(object metav1.Object) string {
	digest := sha256.New()
	for _, entry := range object.GetManagedFields() {
		if entry.Manager != fieldManager || entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		digest.Write(canonical(entry.FieldsV1))
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// fieldSet is the form of metav1.FieldsV1.
type fieldSet map[string]fieldSet

// canonical evens out key order and escapes, which differ between the API's encodings.
func canonical(fields *metav1.FieldsV1) []byte {
	raw, _ := fields.MarshalJSON()
	var set fieldSet
	if json.Unmarshal(raw, &set) != nil {
		return raw
	}
	sorted, _ := json.Marshal(set)
	return sorted
}

// Fields returns Apply's digest for each of the objects that exists. It does not retry.
func (c *Client) Fields(ctx context.Context, ids []state.ObjectID) (map[state.ObjectID]string, error) {
	var mu sync.Mutex
	digests := make(map[state.ObjectID]string, len(ids))
	group, ctx := errgroup.WithContext(quiet(ctx))
	group.SetLimit(parallelism)
	catalogue := map[string]func() (map[string]resource, error){}
	for _, id := range ids {
		if catalogue[id.Group] == nil {
			catalogue[id.Group] = sync.OnceValues(func() (map[string]resource, error) { return c.groupKinds(ctx, id.Group) })
		}
		discovered := catalogue[id.Group]
		read := func(ctx context.Context) error {
			served, ok, err := locateID(id, discovered)
			if !ok {
				return err
			}
			live, err := c.metadata.Resource(served.GroupVersionResource).Namespace(served.namespace(id.Namespace)).
				Get(ctx, id.Name, metav1.GetOptions{})
			if err != nil {
				return ignoreMissing(err)
			}
			mu.Lock()
			defer mu.Unlock()
			digests[id] = ownedFields(live)
			return nil
		}
		group.Go(func() error { return once(ctx, "read "+id.String(), read) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return digests, nil
}
