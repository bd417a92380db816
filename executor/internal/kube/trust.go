package kube

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WaitRootCA waits until pods in every namespace are given exactly the certificates of this PEM bundle to trust.
func (c *Client) WaitRootCA(ctx context.Context, bundle []byte) error {
	const what, configMap = "wait for the new CAs to reach every namespace", "kube-root-ca.crt"
	want := certificates(bundle)
	if len(want) == 0 {
		return errors.New(what + ": the bundle holds no certificate")
	}
	return retry(ctx, what, func(ctx context.Context) error {
		namespaces, err := c.typed.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		published, err := c.typed.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: named(configMap)})
		if err != nil {
			return err
		}
		current := map[string]bool{}
		for _, item := range published.Items {
			current[item.Namespace] = slices.Equal(certificates([]byte(item.Data["ca.crt"])), want)
		}
		var behind []string
		for _, namespace := range namespaces.Items {
			// Nothing can be created in a namespace that is being deleted.
			if !current[namespace.Name] && namespace.Status.Phase != corev1.NamespaceTerminating {
				behind = append(behind, namespace.Name)
			}
		}
		if len(behind) > 0 {
			return retryable(fmt.Sprintf("%s is not up to date in %s; check kube-controller-manager",
				configMap, strings.Join(behind, ", ")))
		}
		return nil
	})
}

// ResetAggregatedTrust has the API servers publish afresh the CAs that
// aggregated servers trust. By themselves they only ever add to that list.
func (c *Client) ResetAggregatedTrust(ctx context.Context) error {
	const name = "extension-apiserver-authentication"
	configMaps := c.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	err := retry(ctx, "delete ConfigMap "+name, func(ctx context.Context) error {
		return ignoreMissing(configMaps.Delete(ctx, name, metav1.DeleteOptions{}))
	})
	if err != nil {
		return err
	}
	return retry(ctx, "wait for ConfigMap "+name, func(ctx context.Context) error {
		_, err := configMaps.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return retryable("no API server has written it again")
		}
		return err
	})
}

// certificates is the set of a bundle's certificates, in DER.
func certificates(bundle []byte) []string {
	var found []string
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		found = append(found, string(block.Bytes))
	}
	slices.Sort(found)
	return slices.Compact(found)
}
