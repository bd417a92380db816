package clusterdns

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"keelson.dev/keelson/spec"
)

const rolePrefix = "node-role.kubernetes.io/"

func (f *Found) readDeployment(deployment appsv1.Deployment) {
	pod, chosen := deployment.Spec.Template.Spec, deployment.Spec.Selector
	if len(pod.Containers) != 1 || len(pod.InitContainers) > 0 {
		f.obstacle("CoreDNS's pods have other containers too")
		return
	}
	container, replicas := pod.Containers[0], 1
	if deployment.Spec.Replicas != nil {
		replicas = int(*deployment.Spec.Replicas)
	}
	f.Image = container.Image
	if replicas != f.Keys.Pods() {
		f.Keys.Replicas = replicas
	}
	switch limit := container.Resources.Limits.Memory(); {
	case limit.IsZero():
		f.obstacle("CoreDNS has no memory limit, and Keelson's has one")
	case limit.Cmp(resource.MustParse(spec.CoreDNS{}.Memory())) > 0:
		f.Keys.MemoryLimit = limit.String()
	}
	requests := container.Resources.Requests
	for _, own := range []struct {
		what string
		has  bool
	}{
		{"no replicas", replicas == 0},
		{"a Helm release as its owner", deployment.Annotations["meta.helm.sh/release-name"] != ""},
		{
			"a selector other than k8s-app=kube-dns, which cannot be changed",
			chosen == nil || len(chosen.MatchExpressions) > 0 || !maps.Equal(chosen.MatchLabels, selector()),
		},
		{"labels of its own on its pods", len(deployment.Spec.Template.Labels) > len(selector())},
		{"arguments of its own", !slices.Equal(container.Args, []string{"-conf", "/etc/coredns/Corefile"})},
		{"environment variables", len(container.Env)+len(container.EnvFrom) > 0},
		{"a volume other than its Corefile", slices.ContainsFunc(pod.Volumes, holdsMore)},
		{"imagePullSecrets", len(pod.ImagePullSecrets) > 0},
		{"the host's network", pod.HostNetwork},
		{"a resolv.conf of its own", pod.DNSPolicy != corev1.DNSDefault || pod.DNSConfig != nil},
		{"a choice of Nodes", choosesNodes(pod)},
		{"tolerations of its own", slices.ContainsFunc(pod.Tolerations, isOwnToleration)},
		{"requests above 100m and 70Mi", requests.Cpu().MilliValue() > 100 || requests.Memory().Value() > 70<<20},
	} {
		if own.has {
			f.obstacle("the Deployment %s has %s", Name, own.what)
		}
	}
}

func holdsCorefile(volume corev1.Volume) bool {
	return volume.ConfigMap != nil && volume.ConfigMap.Name == Name
}

// holdsMore lets pass the directory for temporary files that some manifests give CoreDNS.
func holdsMore(volume corev1.Volume) bool { return !holdsCorefile(volume) && volume.EmptyDir == nil }

// choosesNodes lets pass what the installers ask for: Linux, and for RKE a worker.
func choosesNodes(pod corev1.PodSpec) bool {
	keys := slices.Collect(maps.Keys(pod.NodeSelector))
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		if required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			for _, term := range required.NodeSelectorTerms {
				for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
					keys = append(keys, requirement.Key)
				}
			}
		}
	}
	return slices.ContainsFunc(keys, func(key string) bool {
		return !strings.HasSuffix(key, corev1.LabelOSStable) && key != rolePrefix+"worker"
	})
}

// isOwnToleration lets pass RKE's of every taint.
func isOwnToleration(toleration corev1.Toleration) bool {
	return !slices.Contains([]string{
		"", "CriticalAddonsOnly", rolePrefix + "control-plane", rolePrefix + "master", rolePrefix + "etcd",
	}, toleration.Key)
}
