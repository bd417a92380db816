package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/state"
)

// These ClusterRoleBindings are in every cluster of their installers, and in no other.
const kubeadmSign, rkeSign = "kubeadm:node-autoapprove-bootstrap", "proxy-role-binding-kubernetes-master"

// HasLeftovers reports whether the cluster has the objects of kubeadm or RKE.
func (o OldInstaller) HasLeftovers(ctx context.Context) (has bool, err error) {
	err = retry(ctx, "look for an old installer's objects", func(ctx context.Context) error {
		for _, name := range []string{kubeadmSign, rkeSign} {
			_, err := o.client.typed.RbacV1().ClusterRoleBindings().Get(ctx, name, metav1.GetOptions{})
			has = err == nil
			if !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	})
	return has, err
}

// leftovers are what kubeadm and RKE leave in a cluster, with each object before those that it refers to. The binding
// kubeadm:cluster-admins is none of them, since admin.conf needs it. Nor are the ConfigMaps of RKE's add-ons, which may
// be the only copy of their manifests.
func leftovers() (ids []state.ObjectID) {
	const system, public, rbac = metav1.NamespaceSystem, metav1.NamespacePublic, rbacv1.GroupName
	add := func(group, kind, namespace string, names ...string) {
		for _, name := range names {
			ids = append(ids, state.ObjectID{Group: group, Kind: kind, Namespace: namespace, Name: name})
		}
	}
	readers := []string{"kubeadm:nodes-kubeadm-config", "kubeadm:kubelet-config", "kubeadm:kubeadm-certs", oldProxy}
	add("", "Secret", system, "kubeadm-certs", "full-cluster-state")
	add("", "ConfigMap", system, "kubeadm-config", "kubelet-config", oldProxy, "full-cluster-state", interimCorefile)
	add(rbac, "ClusterRoleBinding", "", "kubeadm:kubelet-bootstrap", "kubeadm:get-nodes", "kubeadm:node-proxier",
		"kubeadm:node-autoapprove-certificate-rotation", "kubeadm:apiserver-kubelet-client", "job-deployer",
		kubeadmSign, rkeSign)
	add(rbac, "RoleBinding", system, readers...)
	add(rbac, "RoleBinding", public, "kubeadm:bootstrap-signer-clusterinfo")
	add(rbac, "ClusterRole", "", "kubeadm:get-nodes", "proxy-clusterrole-kubeapiserver")
	add(rbac, "Role", system, readers...)
	add(rbac, "Role", public, "kubeadm:bootstrap-signer-clusterinfo")
	add("", "ServiceAccount", system, oldProxy, "rke-job-deployer")
	return ids
}

// RemoveLeftovers deletes the bootstrap tokens, and the old installer's objects. It spares the add-ons' objects and
// whatever something else has come to use, and says which those are.
func (o OldInstaller) RemoveLeftovers(
	ctx context.Context, addons map[state.ObjectID]bool,
) (spared []string, err error) {
	var used usage
	err = retry(ctx, "find what uses the old installer's objects", func(ctx context.Context) (err error) {
		used, err = o.usage(ctx, addons)
		return err
	})
	if err != nil {
		return nil, err
	}
	err = retry(ctx, "delete the bootstrap tokens", func(ctx context.Context) error {
		return o.client.typed.CoreV1().Secrets(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{},
			ofType(corev1.SecretTypeBootstrapToken))
	})
	for _, id := range leftovers() {
		if user := used[id]; user != "" {
			spared = append(spared, fmt.Sprintf("%s stays, for %s", id, user))
		} else if err == nil {
			err = o.client.DeleteNamed(ctx, id)
		}
	}
	if err != nil {
		return spared, err
	}
	return spared, errors.Join(retry(ctx, "take the Nodes out of the ClusterRoleBinding system:node", o.unbindNodes),
		retry(ctx, "take the tokens' signatures out of cluster-info", o.dropSignatures))
}

func ofType(kind corev1.SecretType) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: "type=" + string(kind)}
}

// unbindNodes leaves the Nodes' rights to the Node authorizer. RKE lets each of them read every Secret.
func (o OldInstaller) unbindNodes(ctx context.Context) error {
	bindings := o.client.typed.RbacV1().ClusterRoleBindings()
	binding, err := bindings.Get(ctx, "system:node", metav1.GetOptions{})
	if err != nil {
		return ignoreMissing(err)
	}
	isNodes := func(subject rbacv1.Subject) bool { return subject.Kind == "Group" && subject.Name == "system:nodes" }
	if !slices.ContainsFunc(binding.Subjects, isNodes) {
		return nil
	}
	binding.Subjects = slices.DeleteFunc(binding.Subjects, isNodes)
	_, err = bindings.Update(ctx, binding, metav1.UpdateOptions{FieldManager: fieldManager})
	return err
}

// dropSignatures does what the controller that wrote them would, if it still ran.
func (o OldInstaller) dropSignatures(ctx context.Context) error {
	configMaps := o.client.typed.CoreV1().ConfigMaps(metav1.NamespacePublic)
	before, err := configMaps.Get(ctx, "cluster-info", metav1.GetOptions{})
	if err != nil {
		return ignoreMissing(err)
	}
	after := before.DeepCopy()
	for key := range before.Data {
		if strings.HasPrefix(key, "jws-kubeconfig-") {
			delete(after.Data, key)
		}
	}
	patch, err := mergePatch(before, after, false)
	if err == nil {
		_, err = configMaps.Patch(ctx, before.Name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}
