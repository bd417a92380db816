package kube

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	accountPrefix = "system:serviceaccount:"
	accountsGroup = "system:serviceaccounts"
)

// watchers holds the users and groups that may watch something. Nearly every pod has a token,
// but only theirs can keep a cache of the API.
type watchers map[string]bool

func (w watchers) include(pod corev1.Pod) bool {
	user := accountPrefix + pod.Namespace + ":" + cmp.Or(pod.Spec.ServiceAccountName, "default")
	return hasToken(pod) &&
		(w[user] || w[accountsGroup+":"+pod.Namespace] || w[accountsGroup] || w["system:authenticated"])
}

func (w watchers) add(namespace string, subjects []rbacv1.Subject) {
	for _, subject := range subjects {
		name := subject.Name
		if subject.Kind == rbacv1.ServiceAccountKind {
			name = accountPrefix + cmp.Or(subject.Namespace, namespace) + ":" + name
		}
		w[name] = true
	}
}

// watchers makes a single attempt. It leaves out the default bindings, some of which take in every pod.
func (c *Client) watchers(ctx context.Context) (watchers, error) {
	rbac, all := c.typed.RbacV1(), metav1.ListOptions{}
	own := metav1.ListOptions{LabelSelector: "kubernetes.io/bootstrapping!=rbac-defaults"}
	clusterRoles, clusterRolesErr := rbac.ClusterRoles().List(ctx, all)
	roles, rolesErr := rbac.Roles("").List(ctx, all)
	clusterBindings, clusterBindingsErr := rbac.ClusterRoleBindings().List(ctx, own)
	bindings, bindingsErr := rbac.RoleBindings("").List(ctx, own)
	if err := cmp.Or(clusterRolesErr, rolesErr, clusterBindingsErr, bindingsErr); err != nil {
		return nil, err
	}
	// A ClusterRole has no namespace.
	watching := map[objectName]bool{}
	for _, role := range clusterRoles.Items {
		watching[objectName{"", role.Name}] = slices.ContainsFunc(role.Rules, allowsWatch)
	}
	for _, role := range roles.Items {
		watching[objectName{role.Namespace, role.Name}] = slices.ContainsFunc(role.Rules, allowsWatch)
	}
	found := watchers{}
	for _, binding := range clusterBindings.Items {
		if watching[objectName{"", binding.RoleRef.Name}] {
			found.add("", binding.Subjects)
		}
	}
	for _, binding := range bindings.Items {
		role := objectName{name: binding.RoleRef.Name}
		if binding.RoleRef.Kind == "Role" {
			role.namespace = binding.Namespace
		}
		if watching[role] {
			found.add(binding.Namespace, binding.Subjects)
		}
	}
	return found, nil
}

type objectName struct{ namespace, name string }

func allowsWatch(rule rbacv1.PolicyRule) bool {
	return slices.Contains(rule.Verbs, "watch") || slices.Contains(rule.Verbs, rbacv1.VerbAll)
}
