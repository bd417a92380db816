package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ownedFields digests which fields Keelson has applied, and not their values:
// the server takes a field from its owner when anyone else changes it.
func ownedFields(object metav1.Object) string {
	digest := sha256.New()
	for _, entry := range object.GetManagedFields() {
		if entry.Manager != fieldManager || entry.Operation != metav1.ManagedFieldsOperationApply ||
			entry.Subresource != "" || entry.FieldsV1 == nil {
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
