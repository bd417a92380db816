package kube

import (
	"context"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/state"
)

// withLive calls use with an object as it is now, unless it is gone or another has taken its name.
func (c *Client) withLive(
	ctx context.Context, what string, id state.ObjectID, uid string,
	use func(context.Context, location, *metav1.PartialObjectMetadata) error,
) error {
	return retry(ctx, what+" "+id.String(), func(ctx context.Context) error {
		served, ok, err := c.locateAny(ctx, id)
		if !ok {
			return err
		}
		at := c.at(served, id.Namespace, id.Name)
		live, err := at.metadata.Get(ctx, id.Name, metav1.GetOptions{})
		if err == nil && live.UID == types.UID(uid) {
			live.APIVersion = served.GroupVersion().String()
			err = use(ctx, at, live)
		}
		return ofWebhook(ignoreMissing(err))
	})
}

// Delete deletes the object with this UID and, in the background, those that it owns.
func (a Applier) Delete(ctx context.Context, id state.ObjectID, uid string) error {
	return a.client.withLive(ctx, "delete", id, uid,
		func(ctx context.Context, at location, live *metav1.PartialObjectMetadata) error {
			return at.delete(ctx, live.UID)
		})
}

// AwaitGone waits for the finalizers of the object with this UID.
func (a Applier) AwaitGone(ctx context.Context, id state.ObjectID, uid string) error {
	return a.client.withLive(ctx, "wait for the end of", id, uid,
		func(_ context.Context, _ location, live *metav1.PartialObjectMetadata) error {
			return retryable("it waits for " + finalizersOf(live))
		})
}

// LetGo takes off an object the fields that Keelson has added. Those that it has overwritten keep their values; where
// that was not recorded, only labels and annotations are taken off.
func (a Applier) LetGo(ctx context.Context, id state.ObjectID, uid string, recorded bool) error {
	return a.client.withLive(ctx, "take Keelson's fields off", id, uid,
		func(ctx context.Context, at location, live *metav1.PartialObjectMetadata) error {
			entries := live.ManagedFields
			i := slices.IndexFunc(entries, a.manager.applied)
			if i < 0 {
				return nil
			}
			isFormer := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == formerOwner }
			former := fieldsOf(entries, isFormer)
			ours := fieldsOf(entries, a.manager.applied)
			stay := ours.Intersection(overwritten(live))
			if !recorded {
				stay = ours.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie("metadata")))
			}
			if !stay.Difference(former).Empty() {
				successor := withFields(metav1.ManagedFieldsEntry{
					Manager: formerOwner, Operation: metav1.ManagedFieldsOperationUpdate,
					APIVersion: entries[i].APIVersion,
				}, stay.Union(former))
				entries = append(slices.DeleteFunc(entries, isFormer), successor)
				if err := at.setManagers(ctx, live, entries); err != nil {
					return err
				}
				return retryable("its fields are being handed over")
			}
			nothing := &unstructured.Unstructured{}
			nothing.SetAPIVersion(live.APIVersion)
			nothing.SetKind(id.Kind)
			nothing.SetName(id.Name)
			nothing.SetUID(live.UID)
			_, err := at.whole.Apply(ctx, id.Name, nothing, a.options())
			if apierrors.IsInvalid(err) {
				// The object has come to need a field that Keelson added, so they all stay, with no owner.
				return at.setManagers(ctx, live, slices.Delete(entries, i, i+1))
			}
			return err
		})
}

// DeleteNamed deletes whichever object has this name.
func (c *Client) DeleteNamed(ctx context.Context, id state.ObjectID) error {
	return retry(ctx, "delete "+id.String(), func(ctx context.Context) error {
		served, ok, err := c.locateAny(ctx, id)
		if !ok {
			return err
		}
		err = c.at(served, id.Namespace, id.Name).metadata.Delete(ctx, id.Name, metav1.DeleteOptions{})
		return ofWebhook(ignoreMissing(err))
	})
}
