package clusterdns

import (
	"net/netip"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

const plain = `.:53 {
    errors
    health {
       lameduck 5s
    }
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa {
       pods insecure
       fallthrough in-addr.arpa ip6.arpa
       ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
       max_concurrent 1000
    }
    cache 30 {
       disable success cluster.local
       disable denial cluster.local
    }
    loop
    reload
    loadbalance
}
`

func kubeadm() Objects {
	deployment := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: Name}}
	deployment.Spec.Replicas, deployment.Spec.Selector = new(int32(2)), &metav1.LabelSelector{MatchLabels: selector()}
	deployment.Spec.Template.Spec = corev1.PodSpec{
		DNSPolicy: corev1.DNSDefault, NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations: []corev1.Toleration{{Key: "CriticalAddonsOnly"}},
		Containers: []corev1.Container{{
			Image: "coredns:1", Args: []string{"-conf", "/etc/coredns/Corefile"},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("170Mi")}},
		}},
		Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: Name},
		}}}},
	}
	service := corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-dns"},
		Spec:       corev1.ServiceSpec{ClusterIP: "10.96.0.10", Selector: selector()},
	}
	return Objects{Services: []corev1.Service{service}, Deployments: []appsv1.Deployment{deployment}, Corefile: plain}
}

func (o *Objects) pod() *corev1.PodSpec { return &o.Deployments[0].Spec.Template.Spec }

func (o *Objects) scaledBy(words ...string) {
	var autoscaler appsv1.Deployment
	autoscaler.Spec.Template.Spec.Containers = []corev1.Container{{Command: words}}
	o.Deployments = append(o.Deployments, autoscaler)
}

func replacing(from, to string) func(*Objects) {
	return func(o *Objects) { o.Corefile = strings.ReplaceAll(o.Corefile, from, to) }
}

func TestWhatTheKeysCanSayIsCarried(t *testing.T) {
	for name, test := range map[string]struct {
		edit  func(*Objects)
		keys  spec.CoreDNS
		notes int
	}{
		"kubeadm": {edit: func(*Objects) {}},
		"saved on Windows": {edit: func(o *Objects) {
			o.Corefile = "\uFEFF# ours {\r\n" + strings.ReplaceAll(plain, "\n", " # why\r\n")
		}},
		"servers": {
			edit: func(o *Objects) {
				replacing("/etc/resolv.conf", "dns://198.51.100.1:53 198.51.100.2:5353")(o)
				o.Corefile += "Corp.example.:53, lab.example {\n errors\n cache 30\n forward . 198.51.100.3\n}"
				o.Deployments[0].Spec.Replicas = new(int32(5))
			},
			keys: spec.CoreDNS{
				Replicas: 5, Upstreams: []string{"198.51.100.1", "198.51.100.2:5353"},
				StubDomains: map[string][]string{"corp.example": {"198.51.100.3"}, "lab.example": {"198.51.100.3"}},
			},
		},
		"Kubespray": {
			edit: func(o *Objects) {
				replacing("errors\n", "errors {\n}\n")(o)
				replacing("ttl 30", "")(o)
				replacing("max_concurrent", "prefer_udp\nmax_concurrent")(o)
				o.Services[0].Name, o.Deployments[0].Spec.Replicas = Name, new(int32(3))
				o.pod().Containers[0].Resources.Limits["memory"] = resource.MustParse("300Mi")
				o.scaledBy("--target=Deployment/coredns")
			},
			keys: spec.CoreDNS{Autoscaled: true, MemoryLimit: "300Mi", ServiceName: Name}, notes: 2,
		},
		"RKE": {
			edit: func(o *Objects) {
				replacing("/etc/resolv.conf", `"/etc/resolv.conf"`)(o)
				o.pod().Tolerations = []corev1.Toleration{{Operator: "Exists", Effect: "NoExecute"}}
				o.pod().NodeSelector[rolePrefix+"worker"] = "true"
				o.scaledBy("--target", "deployment/coredns")
			},
			keys: spec.CoreDNS{Autoscaled: true},
		},
		"a HorizontalPodAutoscaler": {
			edit: func(o *Objects) {
				o.Autoscalers = make([]autoscalingv1.HorizontalPodAutoscaler, 1)
				target := &o.Autoscalers[0].Spec.ScaleTargetRef
				target.Kind, target.Name = "Deployment", Name
			},
			keys: spec.CoreDNS{Autoscaled: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			objects := kubeadm()
			test.edit(&objects)
			found := Describe(objects)
			expect.Same(t, nil, found.Obstacles)
			expect.Same(t, test.keys, found.Keys)
			expect.Same(t, test.notes, len(found.Notes))
			expect.Same(t, nil, found.Conflicts(file(found.Keys)))
			expect.Same(t, test.keys.IsZero(), len(found.Conflicts(file(spec.CoreDNS{}))) == 0)
		})
	}
}

func file(keys spec.CoreDNS) *spec.Cluster {
	cluster := (&spec.Cluster{}).WithDefaults()
	cluster.CoreDNS = keys
	return cluster
}

func TestAllElseIsAnObstacle(t *testing.T) {
	for want, edit := range map[string]func(*Objects){
		`"rewrite name a b"`:            replacing("loop", "rewrite name a b"),
		`"hosts"`:                       replacing("loop", "hosts {\n198.51.100.1 a\n}"),
		`"import /etc/custom/*"`:        func(o *Objects) { o.Corefile += "import /etc/custom/*" },
		`"cache 600"`:                   replacing("cache 30", "cache 600"),
		`"kubernetes: pods verified"`:   replacing("insecure", "verified"),
		`"forward: force_tcp"`:          replacing("max_concurrent 1000", "force_tcp"),
		`"forward . tls://192.0.2.1"`:   replacing("/etc/resolv.conf", "tls://192.0.2.1"),
		`"forward a.example 192.0.2.1"`: replacing("loop", "forward a.example 192.0.2.1"),
		"kubernetes cluster.local b":    replacing("local in-addr", "local b in-addr"),
		"0 lines of `forward`":          func(o *Objects) { o.Corefile += "a.example {\nerrors\n}" },
		"does not serve both":           replacing(".:53", ".:1053"),
		"not closed":                    func(o *Objects) { o.Corefile += "a {" },
		"out of place":                  func(o *Objects) { o.Corefile = "{\n}" },
		"no Service":                    func(o *Objects) { o.Services = nil },
		"no Deployment":                 func(o *Objects) { o.Deployments = nil },
		"does not select":               func(o *Objects) { o.Services[0].Spec.Selector["app"] = "dns" },
		"cannot be changed":             func(o *Objects) { o.Deployments[0].Spec.Selector.MatchLabels["app"] = "dns" },
		"a choice of Nodes":             func(o *Objects) { o.pod().NodeSelector["pool"] = "infra" },
		"tolerations":                   func(o *Objects) { o.pod().Tolerations[0].Key = "infra" },
		"a volume":                      func(o *Objects) { o.pod().Volumes[0].ConfigMap.Name = "custom" },
		"no memory limit":               func(o *Objects) { o.pod().Containers[0].Resources.Limits = nil },
		"reads the same Corefile": func(o *Objects) {
			o.Deployments = append(o.Deployments, o.Deployments[0])
			o.Deployments[1].Name = "coredns-secondary"
		},
	} {
		objects := kubeadm()
		edit(&objects)
		found, cluster := Describe(objects), file(spec.CoreDNS{})
		if got := strings.Join(found.Conflicts(cluster), "\n"); !strings.Contains(got, want) {
			t.Errorf("want a conflict with %s, got %q", want, got)
		}
		cluster.Network.DNS = spec.DNSNone
		expect.Same(t, nil, found.Conflicts(cluster))
	}
}

func TestAFileThatDiffersNamesEachKey(t *testing.T) {
	found := Describe(kubeadm())
	found.Address = netip.MustParseAddr("10.96.0.3")
	found.Keys.StubDomains = map[string][]string{"a": {"192.0.2.2"}}
	expect.Same(t, []string{
		"network.dnsAddress is 10.96.0.10 in the file, and 10.96.0.3 in the cluster; make them the same",
		"coredns.replicas is 3 in the file, and 2 in the cluster; make them the same",
		"coredns.stubDomains.a is [192.0.2.1] in the file, and [192.0.2.2] in the cluster; make them the same",
	}, found.Conflicts(file(spec.CoreDNS{
		Replicas: 3, MemoryLimit: "1Gi", StubDomains: map[string][]string{"a": {"192.0.2.1:53"}, "new": {"192.0.2.3"}},
	})))
}

func TestAnImageStaysInItsOwnRegistry(t *testing.T) {
	for image, conflicts := range map[string]int{
		"registry.example.com/rancher/coredns:1": 1, "mirror:5000/coredns:1": 1,
		"rancher/coredns:1": 0, "docker.io/coredns/coredns:1": 0, "registry.k8s.io/coredns/coredns:v1": 0,
	} {
		objects := kubeadm()
		objects.Deployments[0].Spec.Template.Spec.Containers[0].Image = image
		found := Describe(objects)
		expect.Same(t, conflicts, len(found.Conflicts(file(found.Keys))))
	}
}
