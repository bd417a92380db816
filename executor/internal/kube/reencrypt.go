package kube

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	return retry(ctx, fmt.Sprintf("rewrite Secret %s/%s", secret.Namespace, secret.Name),
		func(ctx context.Context) error {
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
