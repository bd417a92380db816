//go:build lab

package kube

import (
	"fmt"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/internal/expect"
)

func testLeakedAddress(t *testing.T, f *fixture) {
	const address = "10.96.0.77"
	addresses := f.typed.NetworkingV1().IPAddresses()
	apply := func(name, port string) error {
		manifest := fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {clusterIP: %s, ports: "+
			"[{port: %s}]}}", name, address, port)
		_, err := f.Apply(f.ctx, f.load(manifest)[0])
		return err
	}
	stays := func(want *networkingv1.IPAddress) {
		t.Helper()
		got, err := addresses.Get(f.ctx, address, metav1.GetOptions{})
		expect.OK(t, err)
		if got.UID != want.UID {
			t.Fatalf("the reservation for %s was deleted", want.Spec.ParentRef.Name)
		}
	}

	// This is what an apply leaves that is cut short.
	leaked, err := addresses.Create(f.ctx, &networkingv1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{Name: address},
		Spec: networkingv1.IPAddressSpec{
			ParentRef: &networkingv1.ParentReference{Resource: "services", Namespace: "default", Name: "cut-short"},
		},
	}, metav1.CreateOptions{})
	expect.OK(t, err)
	wantError(t, apply("another", "80"), "already allocated")
	stays(leaked)

	expect.OK(t, apply("cut-short", "80"))
	used, err := addresses.Get(f.ctx, address, metav1.GetOptions{})
	expect.OK(t, err)
	wantError(t, apply("cut-short", "99999"), "spec.ports")
	stays(used)
}
