//go:build lab

package kube

import (
	"context"
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/clusterdns"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

// oldDNS has Kubespray's name for the Service, and an autoscaler.
const oldDNS = `
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        kubernetes cluster.local in-addr.arpa ip6.arpa
        forward . 198.51.100.1
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec:
  replicas: 3
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      dnsPolicy: Default
      volumes: [{name: config-volume, configMap: {name: coredns}}]
      containers:
        - name: coredns
          image: old
          args: [-conf, /etc/coredns/Corefile]
          resources: {limits: {memory: 300Mi}}
          volumeMounts: [{name: config-volume, mountPath: /etc/coredns}]
---
apiVersion: v1
kind: Service
metadata: {name: coredns, namespace: kube-system, annotations: {prometheus.io/scrape: "true"}}
spec:
  clusterIP: 10.96.0.10
  selector: {k8s-app: kube-dns}
  ports: [{name: dns, port: 53, protocol: UDP}, {name: dns-tcp, port: 53, protocol: TCP}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: dns, namespace: kube-system}
spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}}`

func (f *fixture) dnsDeployment() *appsv1.Deployment {
	return expect.Must(f.typed.AppsV1().Deployments("kube-system").Get(f.ctx, "coredns", metav1.GetOptions{}))
}

func (f *fixture) setCorefile(text string) {
	expect.Must(f.typed.CoreV1().ConfigMaps("kube-system").Patch(f.ctx, "coredns", types.MergePatchType,
		fmt.Appendf(nil, `{"data": {"Corefile": %q}}`, text), byOthers))
}

func dnsOf(cluster *spec.Cluster) []addon.Object {
	return slices.DeleteFunc(expect.Must(addon.Builtin(cluster)), func(object addon.Object) bool {
		return object.Addon != addon.CoreDNS
	})
}

func testTakeOverDNS(t *testing.T, f *fixture) {
	f.install(oldDNS)
	f.eventually("the old pods are ready", func() bool { return f.dnsDeployment().Status.ReadyReplicas == 3 })
	least, old := f.watchDNS(), expect.Must(f.OldInstaller().DNSObjects(f.ctx))

	// All of them are on this Node.
	expect.OK(t, f.Cordon(f.ctx, "a"))
	expect.OK(t, f.drained("a"))

	cluster := (&spec.Cluster{}).WithDefaults()
	wantError(t, f.OldInstaller().TakeOverDNS(f.ctx, cluster, dnsOf(cluster)), "left as it was",
		"coredns.upstreams is []",
		"coredns.serviceName", "coredns.autoscaled", "coredns.memoryLimit")
	expect.Same(t, old.Deployments[0].Spec, f.dnsDeployment().Spec)

	cluster.CoreDNS, cluster.Images.CoreDNS = clusterdns.Describe(old).Keys, "broken"
	wantError(t, f.OldInstaller().TakeOverDNS(f.briefly(), cluster, dnsOf(cluster)), "wait for CoreDNS's new pods")
	expect.Same(t, old.Corefile, expect.Must(f.OldInstaller().corefile(f.ctx, "coredns")))

	cluster.Images.CoreDNS = "new"
	f.setCorefile(old.Corefile + "corp.example {\n forward . 198.51.100.2\n}")
	wantError(t, f.OldInstaller().TakeOverDNS(f.ctx, cluster, dnsOf(cluster)), "edited since this began")
	f.setCorefile(old.Corefile)
	expect.OK(t, f.OldInstaller().TakeOverDNS(f.ctx, cluster, dnsOf(cluster)))
	taken := f.dnsDeployment()
	expect.OK(t, f.OldInstaller().TakeOverDNS(f.ctx, cluster, dnsOf(cluster)))
	applied := f.applyAll(dnsOf(cluster))
	f.wantDrift(applied, false)
	expect.Same(t, taken.Generation, f.dnsDeployment().Generation)
	expect.Same(t, 3, *taken.Spec.Replicas)
	expect.Same(t, 1, len(taken.Spec.Template.Spec.Volumes))
	expect.Same(t, "coredns", taken.Spec.Template.Spec.Volumes[0].ConfigMap.Name)
	expect.Same(t, "300Mi", taken.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String())
	services := expect.Must(f.OldInstaller().DNSObjects(f.ctx)).Services
	expect.Same(t, 1, len(services))
	expect.Same(t, old.Services[0].UID, services[0].UID)
	expect.Same(t, old.Services[0].Annotations, services[0].Annotations)
	if fewest := least(); fewest < 1 {
		t.Errorf("at one time, %d pods answered", fewest)
	}

	// What a later commit drops goes, as in a Deployment that Keelson has created.
	cluster.CoreDNS.Upstreams = nil
	f.applyAll(dnsOf(cluster))
	expect.Same(t, nil, f.dnsDeployment().Spec.Template.Annotations)
}

// watchDNS gives the least number of DNS pods that have been ready at once, between now and the call of its result.
func (f *fixture) watchDNS() (least func() int) {
	ctx, cancel := context.WithCancel(f.ctx)
	pods, chosen := f.typed.CoreV1().Pods("kube-system"), metav1.ListOptions{LabelSelector: dnsLabel + "=" + dnsApp}
	listed, ready := expect.Must(pods.List(ctx, chosen)), map[string]bool{}
	note := func(pod corev1.Pod) {
		if delete(ready, pod.Name); podReady(pod) {
			ready[pod.Name] = true
		}
	}
	for _, pod := range listed.Items {
		note(pod)
	}
	chosen.ResourceVersion = listed.ResourceVersion
	events, result := expect.Must(pods.Watch(ctx, chosen)).ResultChan(), make(chan int, 1)
	go func() {
		fewest := len(ready)
		for event := range events {
			if pod, is := event.Object.(*corev1.Pod); is {
				note(*pod)
				fewest = min(fewest, len(ready))
			}
		}
		result <- fewest
	}()
	return func() int {
		cancel()
		return <-result
	}
}
