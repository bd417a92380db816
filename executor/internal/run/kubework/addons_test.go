package kubework

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/state"
)

func objectsOf(addonName, names string) (objects []addon.Object) {
	for name := range strings.FieldsSeq(names) {
		objects = append(objects, addon.Object{ObjectID: state.ObjectID{Name: name}, Addon: addonName})
	}
	return objects
}

func TestOnlyBuiltinObjectsAreAppliedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects := append(objectsOf("mine", "first"), objectsOf(addon.Keelson, "a b")...)
		objects = append(append(objects, objectsOf(addon.CoreDNS, "c")...), objectsOf("mine", "second third")...)
		// Time in the bubble moves only when all are waiting, so it counts the round trips in a row.
		began := time.Now()
		fields := expect.Must(applyAll(t.Context(), objects, func(context.Context, addon.Object) (string, error) {
			trip := time.Since(began) / time.Second
			<-time.After(time.Second)
			return strconv.Itoa(int(trip)), nil
		}))
		var trips []string
		for _, object := range objects {
			trips = append(trips, fields[object.ObjectID])
		}
		expect.Same(t, "0 1 1 1 2 3", strings.Join(trips, " "))
	})
}

func TestApplyingGoesPastARefusalAndEndsAtADeadline(t *testing.T) {
	var tried []string
	_, err := applyAll(t.Context(), objectsOf("mine", "refused fine late never"),
		func(_ context.Context, object addon.Object) (string, error) {
			tried = append(tried, object.Name)
			return "", map[string]error{"refused": errors.New("no"), "late": context.DeadlineExceeded}[object.Name]
		})
	expect.Error(t, err, "add-on mine: no\nadd-on mine: context deadline")
	expect.Same(t, []string{"refused", "fine", "late"}, tried)
}
