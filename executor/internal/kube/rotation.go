package kube

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// secretsPerPage is small because each may hold a megabyte.
const secretsPerPage = 100

// RewriteSecrets writes every Secret back unchanged, upon which the API server
// stores those under an older key afresh.
func (c *Client) RewriteSecrets(ctx context.Context) error {
	options := metav1.ListOptions{Limit: secretsPerPage}
	for {
		var page *corev1.SecretList
		err := retry(ctx, "list the Secrets", func(ctx context.Context) (err error) {
			page, err = c.typed.CoreV1().Secrets("").List(ctx, options)
			// The revision of the first page is gone. The refusal says how to go on at a newer one.
			if expired := apierrors.APIStatus(nil); apierrors.IsResourceExpired(err) && errors.As(err, &expired) {
				options.Continue = expired.Status().Continue
			}
			return err
		})
		if err != nil {
			return err
		}
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(parallelism)
		for _, secret := range page.Items {
			group.Go(func() error { return c.rewriteSecret(groupCtx, &secret) })
		}
		if err := group.Wait(); err != nil || page.Continue == "" {
			return err
		}
		options.Continue = page.Continue
	}
}

func (c *Client) rewriteSecret(ctx context.Context, secret *corev1.Secret) error {
	secrets := c.typed.CoreV1().Secrets(secret.Namespace)
	return retry(ctx, fmt.Sprintf("rewrite Secret %s/%s", secret.Namespace, secret.Name), func(ctx context.Context) error {
		_, err := secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
		if apierrors.IsConflict(err) {
			fresh, err := secrets.Get(ctx, secret.Name, metav1.GetOptions{})
			if err != nil {
				return ignoreMissing(err)
			}
			secret = fresh
		}
		return ignoreMissing(err)
	})
}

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
			return notYet(fmt.Sprintf("%s is not up to date in %s; check kube-controller-manager", configMap, strings.Join(behind, ", ")))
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
			return notYet("no API server has written it again")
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

// RollPods waits until no pod is left that has a service-account token and
// started before a moment. It evicts those that a controller recreates, one at
// a time and within their budgets. Progress may be nil.
func (c *Client) RollPods(ctx context.Context, before time.Time, progress func(string)) error {
	report := changesOnly(progress)
	// The set is fixed at the start, or a Node with a slow clock would have its new pods rolled too.
	var old map[types.UID]bool
	return retry(ctx, "replace the pods that hold old credentials", func(ctx context.Context) error {
		listed, err := c.typed.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if old == nil {
			old = map[types.UID]bool{}
			for _, pod := range listed.Items {
				old[pod.UID] = hasToken(pod) && pod.Status.StartTime != nil && pod.Status.StartTime.Time.Before(before)
			}
		}
		var pods []corev1.Pod
		starting := map[types.UID]bool{}
		for _, pod := range listed.Items {
			switch owner := metav1.GetControllerOf(&pod); {
			case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
			case old[pod.UID]:
				pods = append(pods, pod)
			case owner != nil && !isReady(pod):
				starting[owner.UID] = true
			}
		}
		if len(pods) == 0 {
			return nil
		}
		// Read from the pods, so that it also holds in a pass that resumes.
		busy := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		var left []string
		for _, pod := range pods {
			why := terminating
			switch {
			case pod.DeletionTimestamp != nil:
			case !isRecreated(pod):
				why = "would not be recreated, so delete it or let it finish"
			case busy:
				continue
			case isReady(pod) && starting[metav1.GetControllerOf(&pod).UID]:
				why = "stays until the new pods of its controller are ready"
			default:
				obstacle, err := c.evict(ctx, pod)
				if err != nil {
					return err
				}
				busy = obstacle == ""
				why = cmp.Or(obstacle, terminating)
			}
			left = append(left, podName(pod)+" "+why)
		}
		text := strings.Join(append([]string{fmt.Sprintf("%d left", len(pods))}, left...), "; ")
		report(text)
		return notYet(text)
	})
}

func isReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func hasToken(pod corev1.Pod) bool {
	isToken := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
	return slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, isToken)
	})
}

// isRecreated is false for Jobs, which would lose their work, and for controllers whose ways are unknown.
func isRecreated(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	return owner != nil && slices.Contains([]string{"ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"}, owner.Kind)
}
