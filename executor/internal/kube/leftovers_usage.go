package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/state"
)

// usage names, for each object, one thing that needs it.
type usage map[state.ObjectID]string

func inSystem(kind, name string) state.ObjectID {
	return state.ObjectID{Kind: kind, Namespace: metav1.NamespaceSystem, Name: name}
}

func (o OldInstaller) usage(ctx context.Context, addons map[state.ObjectID]bool) (usage, error) {
	core, rbac, all := o.client.typed.CoreV1(), o.client.typed.RbacV1(), metav1.ListOptions{}
	pods, podsErr := core.Pods(metav1.NamespaceSystem).List(ctx, all)
	tokens, tokensErr := core.Secrets(metav1.NamespaceSystem).List(ctx, ofType(corev1.SecretTypeServiceAccountToken))
	bindings, bindingsErr := rbac.RoleBindings("").List(ctx, all)
	clusterBindings, err := rbac.ClusterRoleBindings().List(ctx, all)
	proxy, proxyErr := o.client.OldProxy().daemonSet(ctx)
	if err := errors.Join(podsErr, tokensErr, bindingsErr, proxyErr, err); err != nil {
		return nil, err
	}
	used := usage{}
	for id := range addons {
		used[id] = "an add-on"
	}
	if proxy != nil {
		used.byPod("the DaemonSet "+oldProxy, proxy.Spec.Template.Spec)
	}
	for _, pod := range pods.Items {
		owner := metav1.GetControllerOf(&pod)
		ofOldProxy := owner != nil && owner.Kind == "DaemonSet" && owner.Name == oldProxy
		if pod.DeletionTimestamp == nil && !podEnded(pod) && !ofOldProxy {
			used.byPod("the "+podName(pod), pod.Spec)
		}
	}
	for _, token := range tokens.Items {
		used[inSystem("ServiceAccount", token.Annotations[corev1.ServiceAccountNameKey])] = "the token " + token.Name
	}
	for _, binding := range bindings.Items {
		used.byBinding("RoleBinding", binding.ObjectMeta, binding.RoleRef, binding.Subjects)
	}
	for _, binding := range clusterBindings.Items {
		used.byBinding("ClusterRoleBinding", binding.ObjectMeta, binding.RoleRef, binding.Subjects)
	}
	return used, nil
}

// byPod matters for the network plugins that find the API in kube-proxy's ConfigMap.
func (u usage) byPod(user string, pod corev1.PodSpec) {
	u[inSystem("ServiceAccount", pod.ServiceAccountName)] = user
	for _, volume := range pod.Volumes {
		if volume.ConfigMap != nil {
			u[inSystem("ConfigMap", volume.ConfigMap.Name)] = user
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				u[inSystem("ConfigMap", source.ConfigMap.Name)] = user
			}
		}
	}
}

// byBinding keeps a binding that gives rights to anyone who stays, and the role of any binding that stays.
func (u usage) byBinding(kind string, binding metav1.ObjectMeta, role rbacv1.RoleRef, subjects []rbacv1.Subject) {
	id := state.ObjectID{Group: rbacv1.GroupName, Kind: kind, Namespace: binding.Namespace, Name: binding.Name}
	if i := slices.IndexFunc(subjects, u.stays); i >= 0 {
		u[id] = "the " + subjects[i].Kind + " " + subjects[i].Name
	}
	if u[id] == "" && slices.Contains(leftovers(), id) {
		return
	}
	bound := state.ObjectID{Group: rbacv1.GroupName, Kind: role.Kind, Name: role.Name}
	if role.Kind == "Role" {
		bound.Namespace = binding.Namespace
	}
	u[bound] = "the " + id.String()
}

// stays is false for those to whom the old installers give rights.
func (u usage) stays(subject rbacv1.Subject) bool {
	if subject.Kind == rbacv1.ServiceAccountKind {
		account := state.ObjectID{Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name}
		return u[account] != "" || !slices.Contains(leftovers(), account)
	}
	return !strings.HasPrefix(subject.Name, "system:bootstrappers") && !slices.Contains([]string{
		"system:nodes", "system:anonymous", "kube-apiserver", "kube-apiserver-kubelet-client",
	}, subject.Name)
}
