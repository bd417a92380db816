package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/clusterdns"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	corefileKey = "Corefile"
	// interimCorefile names the ConfigMap that Keelson's first pods read, while the old ones still read theirs.
	interimCorefile = "keelson-coredns-handover"
	// checkedKey holds there the old Corefile that was compared with the cluster file.
	checkedKey = "Corefile.old"
)

// DNSObjects reads what makes up the cluster's DNS. It does not retry.
func (o OldInstaller) DNSObjects(ctx context.Context) (objects clusterdns.Objects, err error) {
	err = once(ctx, "read the cluster's DNS", func(ctx context.Context) error {
		const namespace = metav1.NamespaceSystem
		all := metav1.ListOptions{}
		services, servicesErr := o.client.typed.CoreV1().Services(namespace).List(ctx, all)
		deployments, deploymentsErr := o.client.typed.AppsV1().Deployments(namespace).List(ctx, all)
		autoscalers, autoscalersErr := o.client.typed.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, all)
		corefile, err := o.corefile(ctx, clusterdns.Name)
		if err := errors.Join(servicesErr, deploymentsErr, autoscalersErr, err); err != nil {
			return err
		}
		objects = clusterdns.Objects{
			Services: services.Items, Deployments: deployments.Items, Autoscalers: autoscalers.Items,
			Corefile: corefile,
		}
		return nil
	})
	return objects, err
}

// corefile is empty where there is none.
func (o OldInstaller) corefile(ctx context.Context, configMap string) (string, error) {
	found, err := o.client.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, configMap, metav1.GetOptions{})
	if err != nil {
		return "", ignoreMissing(err)
	}
	return found.Data[corefileKey], nil
}

// ownDNS is Keelson's CoreDNS, in the order in which it is taken over.
type ownDNS struct {
	// access is what its pods need in order to start.
	access             []addon.Object
	configMap, service addon.Object
	corefile           string
	deployment         appsv1.Deployment
}

func sortDNS(objects []addon.Object) (own ownDNS, err error) {
	for _, object := range objects {
		switch object.Kind {
		case "ConfigMap":
			var configMap corev1.ConfigMap
			err = errors.Join(err, json.Unmarshal(object.Manifest, &configMap))
			own.configMap, own.corefile = object, configMap.Data[corefileKey]
		case "Deployment":
			err = errors.Join(err, json.Unmarshal(object.Manifest, &own.deployment))
		case "Service":
			own.service = object
		default:
			own.access = append(own.access, object)
		}
	}
	return own, err
}

// TakeOverDNS turns the old installer's CoreDNS into Keelson's, whose objects it is given, and changes nothing if the
// cluster file would lose any of its settings. Keelson's Corefile does not work in the old pods, so no running pod sees
// its Corefile change: the pods are replaced twice, and first read an interim copy. That copy marks a takeover that has
// begun, and goes with the leftovers.
func (o OldInstaller) TakeOverDNS(ctx context.Context, cluster *spec.Cluster, objects []addon.Object) error {
	own, err := sortDNS(objects)
	if err != nil {
		return err
	}
	var replaced bool
	err = retry(ctx, "take over CoreDNS", func(ctx context.Context) (err error) {
		replaced, err = o.beginDNS(ctx, cluster, own.corefile)
		return err
	})
	if err != nil {
		return err
	}
	applier := o.client.Applier(AsKeelson)
	for _, object := range own.access {
		if _, err := applier.Apply(ctx, object, state.Created); err != nil {
			return err
		}
	}
	if !replaced {
		if err := o.rollDNS(ctx, own.deployment, interimCorefile); err != nil {
			return err
		}
	}
	if _, err := applier.Apply(ctx, own.configMap, state.Created); err != nil {
		return err
	}
	if err := o.rollDNS(ctx, own.deployment, clusterdns.Name); err != nil {
		return err
	}
	_, err = applier.Apply(ctx, own.service, state.Created)
	return err
}

// beginDNS reports whether an earlier try has come as far as to replace the old Corefile.
func (o OldInstaller) beginDNS(ctx context.Context, cluster *spec.Cluster, corefile string) (replaced bool, err error) {
	old, err := o.DNSObjects(ctx)
	if err != nil || old.Corefile == corefile {
		return err == nil, err
	}
	configMaps := o.client.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	switch interim, err := configMaps.Get(ctx, interimCorefile, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		if conflicts := clusterdns.Describe(old).Conflicts(cluster); len(conflicts) > 0 {
			return false, fmt.Errorf("it is left as it was, since %s", strings.Join(conflicts, ". And "))
		}
	case err != nil:
		return false, err
	case interim.Data[corefileKey] == old.Corefile:
		// It is Keelson's of an earlier commit.
		return true, nil
	case interim.Data[checkedKey] != old.Corefile:
		return false, fmt.Errorf("its Corefile has been edited since this began; say that edit in the cluster file, "+
			"and put back what the ConfigMap %s has as %s", interimCorefile, checkedKey)
	}
	interim := applycorev1.ConfigMap(interimCorefile, metav1.NamespaceSystem).
		WithData(map[string]string{corefileKey: corefile, checkedKey: old.Corefile})
	_, err = configMaps.Apply(ctx, interim, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return false, err
}

// rollDNS replaces the Deployment's whole spec, since an apply would keep the old volumes and probes beside the new.
func (o OldInstaller) rollDNS(ctx context.Context, own appsv1.Deployment, configMap string) error {
	deployments := o.client.typed.AppsV1().Deployments(own.Namespace)
	err := retry(ctx, "replace CoreDNS's pods", func(ctx context.Context) error {
		live, err := deployments.Get(ctx, own.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		replicas := live.Spec.Replicas
		live.Spec = *own.Spec.DeepCopy()
		live.Spec.Template.Spec.Volumes[0].ConfigMap.Name = configMap
		if live.Spec.Replicas == nil {
			live.Spec.Replicas = replicas
		}
		if configMap == interimCorefile && *live.Spec.Replicas > 1 {
			// Kubespray's pods may admit no other to their Nodes, and may be on all of them.
			live.Spec.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1))
		}
		// The old installer owns no field from here on.
		live.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		_, err = deployments.Update(ctx, live, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	if err != nil {
		return err
	}
	return o.client.AwaitDNSRollout(ctx)
}
