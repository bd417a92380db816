package kube

import (
	"encoding/json"
	"errors"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// mergePatch gives an edit as a patch, since an update would drop the fields that a newer API
// server has. A guarded one fails if anybody has written since before was read. It changes before.
func mergePatch(before, after metav1.Object, guarded bool) ([]byte, error) {
	if guarded {
		// This puts the version into the patch, where it is a precondition.
		before.SetResourceVersion("")
	}
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}
