package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/clusterdns"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

// kubeletTimeout is how long one kubelet that does not answer can hold up an inspection.
const kubeletTimeout = 5 * time.Second

// ServerVersion asks an API server that is ready for its release. It does not retry.
func (c *Client) ServerVersion(ctx context.Context) (release spec.Version, err error) {
	err = once(ctx, "ask for its version", func(ctx context.Context) error {
		server := c.typed.Discovery().RESTClient()
		// Anyone may see the version, so this also shows that the certificate counts.
		if err := server.Get().AbsPath("/api/v1/namespaces/kube-system").Do(ctx).Error(); err != nil {
			return err
		}
		answer, err := server.Get().AbsPath("/version").DoRaw(ctx)
		var info version.Info
		if err == nil {
			err = json.Unmarshal(answer, &info)
		}
		release = inherited.VersionOf(":" + info.GitVersion)
		return err
	})
	return release, err
}

// OldInstaller reads what another installer has put into the cluster, takes its DNS over, and removes the rest.
type OldInstaller struct{ client *Client }

// OldInstaller gives the calls for an adoption.
func (c *Client) OldInstaller() OldInstaller { return OldInstaller{c} }

// Installation reads what another installer has put into the cluster. It does not retry.
func (o OldInstaller) Installation(ctx context.Context) (*inherited.API, error) {
	api := &inherited.API{}
	dns, dnsErr := o.DNSObjects(ctx)
	api.DNS = clusterdns.Describe(dns)
	err := errors.Join(dnsErr, o.readNodes(ctx, api), o.readWorkloads(ctx, api), o.readKubeadm(ctx, api))
	return api, err
}

func (o OldInstaller) readNodes(ctx context.Context, api *inherited.API) error {
	listed, err := o.client.WholeNodes(ctx)
	nodes := make([]inherited.Node, len(listed))
	var kubelets errgroup.Group
	kubelets.SetLimit(parallelism)
	for i, node := range listed {
		info := node.Status.NodeInfo
		nodes[i] = inherited.Node{
			Node: describe(&node), OS: info.OperatingSystem, Runtime: info.ContainerRuntimeVersion,
		}
		for _, address := range node.Status.Addresses {
			if address.Type == corev1.NodeExternalIP && nodes[i].ExternalAddress == "" {
				nodes[i].ExternalAddress = address.Address
			}
		}
		kubelets.Go(func() error {
			nodes[i].KubeletConfig = o.kubeletConfig(ctx, node.Name)
			return nil
		})
	}
	_ = kubelets.Wait() // The files of a kubelet that does not answer stand in for it.
	api.Nodes = make(map[string]inherited.Node, len(listed))
	for i, node := range listed {
		api.Nodes[node.Name] = nodes[i]
	}
	return err
}

func (o OldInstaller) kubeletConfig(ctx context.Context, node string) inherited.Content {
	ctx, cancel := context.WithTimeout(quiet(ctx), kubeletTimeout)
	defer cancel()
	answer, err := o.client.typed.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").
		Suffix("configz").DoRaw(ctx)
	var configz struct{ KubeletConfig json.RawMessage }
	if err != nil || json.Unmarshal(answer, &configz) != nil {
		return nil
	}
	return inherited.Content(configz.KubeletConfig)
}

func (o OldInstaller) readWorkloads(ctx context.Context, api *inherited.API) error {
	add := func(kind string, meta metav1.ObjectMeta, pod corev1.PodSpec, wanted, ready int32) {
		workload := inherited.Workload{
			Kind: kind, Namespace: meta.Namespace, Name: meta.Name, Idle: wanted == 0, Down: wanted > 0 && ready == 0,
		}
		for _, container := range pod.Containers {
			workload.Images = append(workload.Images, container.Image)
			for _, variable := range container.Env {
				workload.Env = append(workload.Env, variable.Name)
			}
		}
		api.Workloads = append(api.Workloads, workload)
	}
	var proxy *corev1.PodSpec
	apps, all := o.client.typed.AppsV1(), metav1.ListOptions{}
	err := errors.Join(
		each(ctx, "list the Deployments", apps.Deployments("").List, all, func(d *appsv1.Deployment) {
			add("Deployment", d.ObjectMeta, d.Spec.Template.Spec, *cmp.Or(d.Spec.Replicas, new(int32(1))),
				d.Status.ReadyReplicas)
		}),
		each(ctx, "list the DaemonSets", apps.DaemonSets("").List, all, func(d *appsv1.DaemonSet) {
			wanted := d.Status.DesiredNumberScheduled
			add("DaemonSet", d.ObjectMeta, d.Spec.Template.Spec, wanted, d.Status.NumberReady)
			// A plugin that replaces kube-proxy often leaves it there, with a selector that fits no Node.
			if d.Namespace == metav1.NamespaceSystem && d.Name == string(spec.ComponentKubeProxy) && wanted > 0 {
				proxy = d.Spec.Template.Spec.DeepCopy()
			}
		}))
	if err != nil || proxy == nil {
		return err
	}
	api.KubeProxy, err = o.readKubeProxy(ctx, *proxy)
	return err
}

func (o OldInstaller) readKubeProxy(ctx context.Context, pod corev1.PodSpec) (*inherited.KubeProxy, error) {
	container := pod.Containers[0]
	proxy := &inherited.KubeProxy{
		Image: container.Image, Flags: inherited.ParseFlags(slices.Concat(container.Command, container.Args)),
	}
	file := proxy.Flags.Get("config")
	for _, mount := range container.VolumeMounts {
		i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if i < 0 || pod.Volumes[i].ConfigMap == nil || !strings.HasPrefix(file, mount.MountPath) {
			continue
		}
		data, err := o.systemConfig(ctx, pod.Volumes[i].ConfigMap.Name)
		if text, found := data[path.Base(file)]; found {
			proxy.Config, err = yaml.YAMLToJSON([]byte(text))
		}
		if err != nil {
			return nil, err
		}
	}
	if file != "" && proxy.Config == nil {
		return nil, errors.New("kube-proxy's configuration " + file + " is in no ConfigMap of its DaemonSet")
	}
	return proxy, nil
}

func (o OldInstaller) readKubeadm(ctx context.Context, api *inherited.API) error {
	data, err := o.systemConfig(ctx, "kubeadm-config")
	var config struct{ ClusterName, ControlPlaneEndpoint string }
	// Both are only hints, and the certificates have the endpoint's name too.
	_ = yaml.Unmarshal([]byte(data["ClusterConfiguration"]), &config)
	api.ClusterName, api.Endpoint = config.ClusterName, config.ControlPlaneEndpoint
	return err
}

// systemConfig is the data of a ConfigMap of kube-system, or nothing where there is none.
func (o OldInstaller) systemConfig(ctx context.Context, name string) (data map[string]string, err error) {
	err = once(ctx, "read the ConfigMap "+name, func(ctx context.Context) error {
		found, err := o.client.typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			data = found.Data
		}
		return ignoreMissing(err)
	})
	return data, err
}
