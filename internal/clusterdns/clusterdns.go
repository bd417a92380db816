// Package clusterdns says, in the cluster file's keys, what the DNS of another installer does, and what of it would be
// lost if Keelson's CoreDNS took its place. It does no I/O.
package clusterdns

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"keelson.dev/keelson/spec"
)

// Name is that of CoreDNS's Deployment and ConfigMap, for Keelson as for kubeadm, Kubespray and RKE.
const Name = "coredns"

// Objects are those of kube-system.
type Objects struct {
	Services    []corev1.Service
	Deployments []appsv1.Deployment
	Autoscalers []autoscalingv1.HorizontalPodAutoscaler
	// Corefile is that of the ConfigMap coredns.
	Corefile string
}

// Found is a cluster's DNS.
type Found struct {
	// Address is not valid where there is no Service.
	Address       netip.Addr
	Domain, Image string
	// Keys make Keelson's CoreDNS do the same, if there are no Obstacles.
	Keys spec.CoreDNS
	// Obstacles are what would be lost. With any, the DNS can only stay its owner's, with `network.dns: none`.
	Obstacles []string
	// Notes are the small ways in which Keelson's CoreDNS differs.
	Notes []string
}

// Describe reads the DNS that runs.
func Describe(objects Objects) Found {
	var f Found
	f.readService(objects.Services)
	i := slices.IndexFunc(objects.Deployments, func(d appsv1.Deployment) bool { return d.Name == Name })
	if i < 0 {
		f.obstacle("kube-system has no Deployment %s", Name)
		return f
	}
	f.readCorefile(objects.Corefile)
	f.readDeployment(objects.Deployments[i])
	f.Keys.Autoscaled = autoscaled(objects)
	if f.Keys.Autoscaled {
		f.Keys.Replicas = 0
	}
	for _, other := range objects.Deployments {
		if other.Name != Name && slices.ContainsFunc(other.Spec.Template.Spec.Volumes, holdsCorefile) {
			f.obstacle("the Deployment %s reads the same Corefile", other.Name)
		}
	}
	return f
}

// selector cannot be changed in a Deployment.
func selector() map[string]string { return map[string]string{"k8s-app": "kube-dns"} }

// readService goes by name, since a node-local cache may bring a second Service for the same pods.
func (f *Found) readService(services []corev1.Service) {
	for _, name := range []string{spec.CoreDNS{}.Service(), Name} {
		i := slices.IndexFunc(services, func(service corev1.Service) bool { return service.Name == name })
		if i < 0 {
			continue
		}
		f.Address, _ = netip.ParseAddr(services[i].Spec.ClusterIP) // A headless one has none.
		if name != f.Keys.Service() {
			f.Keys.ServiceName = name
		}
		if !maps.Equal(services[i].Spec.Selector, selector()) {
			f.obstacle("the Service %s does not select its pods by k8s-app=kube-dns alone", name)
		}
		return
	}
	f.obstacle("kube-system has no Service kube-dns or %s", Name)
}

func autoscaled(objects Objects) bool {
	for _, autoscaler := range objects.Autoscalers {
		if target := autoscaler.Spec.ScaleTargetRef; target.Kind == "Deployment" && target.Name == Name {
			return true
		}
	}
	// cluster-proportional-autoscaler takes --target=Deployment/coredns, in one word or two, and in any case.
	isTarget := func(word string) bool { return strings.HasSuffix(strings.ToLower(word), "deployment/"+Name) }
	for _, deployment := range objects.Deployments {
		runs := deployment.Spec.Replicas == nil || *deployment.Spec.Replicas > 0
		for _, container := range deployment.Spec.Template.Spec.Containers {
			if runs && slices.ContainsFunc(slices.Concat(container.Command, container.Args), isTarget) {
				return true
			}
		}
	}
	return false
}

func (f *Found) obstacle(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(f.Obstacles, text) {
		f.Obstacles = append(f.Obstacles, text)
	}
}

func (f *Found) note(text string) {
	if !slices.Contains(f.Notes, text) {
		f.Notes = append(f.Notes, text)
	}
}

// Conflicts lists what the CoreDNS of this cluster file would overwrite, each with its remedy.
func (f Found) Conflicts(cluster *spec.Cluster) (conflicts []string) {
	if cluster.Network.DNS == spec.DNSNone {
		return nil
	}
	for _, obstacle := range f.Obstacles {
		conflicts = append(conflicts, obstacle+"; change that, or keep this DNS as your own with network.dns: none")
	}
	if len(conflicts) > 0 {
		return conflicts
	}
	differ := func(key, runs, given string) {
		if runs != given {
			conflicts = append(conflicts, fmt.Sprintf(
				"%s is %s in the file, and %s in the cluster; make them the same", key, given, runs))
		}
	}
	want := cluster.CoreDNS
	differ("network.dnsAddress", f.Address.String(), cluster.Network.DNSAddress().String())
	differ("network.dnsDomain", f.Domain, cluster.Network.DNSDomain)
	// Hosts that pull it from a registry of their own may reach no other.
	if own := registryOf(f.Image); own != "" && own != registryOf(cluster.Images.CoreDNS) {
		differ("images.coredns", f.Image, cluster.Images.CoreDNS)
	}
	differ("coredns.serviceName", f.Keys.Service(), want.Service())
	differ("coredns.autoscaled", strconv.FormatBool(f.Keys.Autoscaled), strconv.FormatBool(want.Autoscaled))
	if !f.Keys.Autoscaled && !want.Autoscaled {
		differ("coredns.replicas", strconv.Itoa(f.Keys.Pods()), strconv.Itoa(want.Pods()))
	}
	if runs, given := resource.MustParse(f.Keys.Memory()), resource.MustParse(want.Memory()); given.Cmp(runs) < 0 {
		differ("coredns.memoryLimit", f.Keys.Memory(), want.Memory())
	}
	differ("coredns.upstreams", serverList(f.Keys.Upstreams), serverList(want.Upstreams))
	// A further domain loses nothing, and RKE's file may have some that its CoreDNS ignores.
	for _, zone := range slices.Sorted(maps.Keys(f.Keys.StubDomains)) {
		differ("coredns.stubDomains."+zone, serverList(f.Keys.StubDomains[zone]), serverList(want.StubDomains[zone]))
	}
	return conflicts
}

// registryOf is empty for Docker Hub.
func registryOf(image string) string {
	host, _, hasPath := strings.Cut(image, "/")
	if !hasPath || !strings.ContainsAny(host, ".:") || host == "docker.io" {
		return ""
	}
	return host
}

// serverList is the same for every way to write the same servers.
func serverList(written []string) string {
	var servers []string
	for _, text := range written {
		server, _ := spec.ParseNameServer(text)
		servers = append(servers, strings.TrimSuffix(server.String(), ":53"))
	}
	slices.Sort(servers)
	return "[" + strings.Join(servers, ", ") + "]"
}
