package kubeadm

import (
	"embed"
	"encoding/base64"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"keelson.dev/keelson/test/internal/lab"
)

//go:embed files
var files embed.FS

var templates = template.Must(template.ParseFS(files, "files/*"))

// settings is what the templates know.
type settings struct {
	*Cluster
	Name              string
	Address, Endpoint netip.Addr
	Plane             bool
	// Servers and Members are the addresses of Planes and of Etcd.
	Servers, Members                                    []netip.Addr
	Token, CertificateKey, EncryptionKey                string
	EtcdVersion, PauseImage, BusyboxImage, HAProxyImage string
}

func (k *Cluster) addresses(names []string) (all []netip.Addr) {
	for _, name := range names {
		all = append(all, k.c.Machines[name].Address)
	}
	return all
}

func (k *Cluster) render(file, name string) string {
	var text strings.Builder
	k.c.Must(templates.ExecuteTemplate(&text, file, settings{
		Cluster: k, Name: name, Plane: slices.Contains(k.Planes, name),
		Address: k.c.Machines[name].Address, Endpoint: k.c.Machines[k.Planes[0]].Address,
		Servers: k.addresses(k.Planes), Members: k.addresses(k.Etcd),
		Token: k.token, CertificateKey: k.certificateKey,
		EncryptionKey: base64.StdEncoding.EncodeToString([]byte(k.encryptionKey)),
		EtcdVersion:   lab.EtcdVersion, PauseImage: lab.PauseImage,
		BusyboxImage: lab.BusyboxImage, HAProxyImage: lab.HAProxyImage,
	}))
	return text.String()
}

// Stage does what kubeadm leaves to packages and to its user: programs, units, settings and images.
func (k *Cluster) Stage(names ...string) {
	archives := map[string][]string{}
	for _, name := range names {
		archives[name] = k.archives(name)
	}
	k.onAll(names, func(name string) {
		l := k.c.Lab
		k.install(name, l.Kubeadm(), l.KubernetesBinary(k.Version, "kubelet"))
		config, layout := "join.yaml", "packages.sh"
		if name == k.Planes[0] {
			k.install(name, l.Kubectl(), l.Binary("etcdctl"))
			config = "init.yaml"
		}
		if k.Kubespray {
			layout = "kubespray.sh"
		}
		k.feed(name, k.render(layout, name)+k.render("prepare.sh", name), strings.NewReader(k.render(config, name)))
		k.importImages(name, archives[name])
	})
}

// StageUpgrade brings another version's images, and its kubelet as /usr/bin/kubelet.new.
func (k *Cluster) StageUpgrade(version string, names ...string) {
	k.Version = version
	for _, name := range names {
		k.send(name, "cat >/usr/bin/kubelet.new; chmod 755 /usr/bin/kubelet.new",
			k.c.Lab.KubernetesBinary(version, "kubelet"))
		k.importImages(name, k.archives(name))
	}
}

func (k *Cluster) importImages(name string, archives []string) {
	for _, archive := range archives {
		k.send(name, "ctr --namespace k8s.io images import -", archive)
	}
}

func (k *Cluster) archives(name string) []string {
	l := k.c.Lab
	archives := []string{l.PauseArchive()}
	build := func(program, version string) {
		archive, err := l.ProgramArchive(k.c.Context(), program, version)
		k.c.Must(err)
		archives = append(archives, archive)
	}
	if !k.Bare {
		archives = append(archives, l.Archive("coredns"), l.Archive("busybox"))
		build("kube-proxy", k.Version)
	}
	if !slices.Contains(k.Planes, name) {
		if k.Kubespray {
			build("haproxy", "1")
		}
		return archives
	}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		build(program, k.Version)
	}
	if !k.Kubespray {
		build("etcd", lab.EtcdVersion)
	}
	return archives
}

func (k *Cluster) install(name string, programs ...string) {
	dir := "/usr/bin/"
	if k.Kubespray {
		dir = "/usr/local/bin/"
	}
	for _, program := range programs {
		path := dir + filepath.Base(program)
		k.send(name, "cat >"+path+"; chmod 755 "+path, program)
	}
}

func (k *Cluster) send(name, script, path string) {
	file, err := os.Open(path)
	k.c.Must(err)
	defer file.Close()
	k.feed(name, script, file)
}
