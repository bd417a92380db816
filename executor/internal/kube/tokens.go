package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tokenSecrets holds the Secrets with long-lived service-account tokens, and whether each was just reissued.
type tokenSecrets map[objectName]bool

// reissueTokens has the controller manager fill in afresh the Secrets whose token was signed by a key that
// has been rotated since. By itself it only keeps their CA up to date.
func (r *refresher) reissueTokens(ctx context.Context) (tokenSecrets, error) {
	trusted := map[string]bool{}
	for _, key := range certificates(r.TokenKeys) {
		sum := sha256.Sum256([]byte(key))
		trusted[base64.RawURLEncoding.EncodeToString(sum[:])] = true
	}
	found := tokenSecrets{}
	return found, r.patiently(ctx, "reissue tokens that a retired key has signed", func(ctx context.Context) error {
		secrets, err := r.typed.CoreV1().Secrets("").List(ctx, ofType(corev1.SecretTypeServiceAccountToken))
		if err != nil {
			return err
		}
		var pending error
		for _, secret := range secrets.Items {
			name, token := objectName{secret.Namespace, secret.Name}, secret.Data[corev1.ServiceAccountTokenKey]
			signer := signerOf(token)
			dead := signer != "" && !trusted[signer] && (secret.Immutable == nil || !*secret.Immutable)
			found[name] = found[name] || dead
			if dead {
				delete(secret.Data, corev1.ServiceAccountTokenKey)
				options := metav1.UpdateOptions{FieldManager: fieldManager}
				_, err := r.typed.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, options)
				if ignoreMissing(err) != nil {
					return err
				}
			}
			if dead || found[name] && len(token) == 0 {
				pending = retryable("Secret " + secret.Namespace + "/" + secret.Name +
					" has none yet; check kube-controller-manager")
			}
		}
		return pending
	})
}

// signerOf is the key ID in a token's header, if it has one.
func signerOf(token []byte) string {
	var header struct {
		KeyID string `json:"kid"`
	}
	encoded, _, _ := strings.Cut(string(token), ".")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || json.Unmarshal(decoded, &header) != nil {
		return ""
	}
	return header.KeyID
}

// mayBeStaleIn reports whether the pod may have read one of the Secrets while it had the snapshot's token or CA.
func (t tokenSecrets) mayBeStaleIn(pod corev1.Pod, restored time.Time) bool {
	return slices.ContainsFunc(secretsOf(pod), func(name string) bool {
		reissued, isToken := t[objectName{pod.Namespace, name}]
		return reissued || isToken && pod.CreationTimestamp.Time.Before(restored)
	})
}

// secretsOf lists the Secrets that a pod mounts, or has in its environment.
func secretsOf(pod corev1.Pod) (names []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, source := range container.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
				names = append(names, variable.ValueFrom.SecretKeyRef.Name)
			}
		}
	}
	return names
}
