package kube

import (
	"context"
	"net/netip"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// freeLeakedAddress frees each address that a Service asks for, if it is reserved for that Service, which does not
// exist. An apply reserves the address before it stores the Service, so one that is cut short blocks the next for a
// minute.
func (c *Client) freeLeakedAddress(ctx context.Context, service *unstructured.Unstructured) (freed bool, err error) {
	for _, wanted := range clusterIPs(service) {
		leaked, err := c.freeIfLeaked(ctx, service, wanted)
		freed = freed || leaked
		if err != nil {
			return freed, err
		}
	}
	return freed, nil
}

func (c *Client) freeIfLeaked(
	ctx context.Context, service *unstructured.Unstructured, wanted netip.Addr,
) (freed bool, err error) {
	addresses := c.typed.NetworkingV1().IPAddresses()
	reserved, err := addresses.Get(ctx, wanted.String(), metav1.GetOptions{})
	if err != nil {
		return false, ignoreMissing(err)
	}
	own := networkingv1.ParentReference{
		Resource: "services", Namespace: service.GetNamespace(), Name: service.GetName(),
	}
	if parent := reserved.Spec.ParentRef; parent == nil || *parent != own {
		return false, nil
	}
	_, err = c.typed.CoreV1().Services(own.Namespace).Get(ctx, own.Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return false, err
	}
	err = ignoreMissing(addresses.Delete(ctx, reserved.Name,
		*metav1.NewPreconditionDeleteOptions(string(reserved.UID))))
	return err == nil, err
}

func clusterIPs(service *unstructured.Unstructured) (addresses []netip.Addr) {
	all, _, _ := unstructured.NestedStringSlice(service.Object, "spec", "clusterIPs")
	if len(all) == 0 {
		only, _, _ := unstructured.NestedString(service.Object, "spec", "clusterIP")
		all = []string{only}
	}
	for _, text := range all {
		if address, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
