package artifact

import "fmt"

// release is how a project publishes a binary.
type release struct {
	// base is the URL of the directory that holds asset and sums.
	base, asset, sums string
	// inner is the archive's directory of binaries. It is empty where the asset is the binary.
	inner string
}

func releaseOf(ref Ref) (release, error) {
	tag := "v" + ref.Version.String()
	github := func(repository string) string {
		return "https://github.com/" + repository + "/releases/download/" + tag + "/"
	}
	switch ref.Project {
	case Kubernetes:
		return release{
			base:  "https://dl.k8s.io/release/" + tag + "/bin/linux/" + ref.Arch + "/",
			asset: ref.Name,
			sums:  ref.Name + sumSuffix,
		}, nil
	case Etcd:
		name := "etcd-" + tag + "-linux-" + ref.Arch
		return release{base: github("etcd-io/etcd"), asset: name + ".tar.gz", sums: sumsName, inner: name}, nil
	case Containerd:
		asset := "containerd-static-" + ref.Version.String() + "-linux-" + ref.Arch + ".tar.gz"
		return release{
			base: github("containerd/containerd"), asset: asset, sums: asset + ".sha256sum", inner: "bin",
		}, nil
	case Runc:
		return release{
			base: github("opencontainers/runc"), asset: ref.Name + "." + ref.Arch, sums: "runc.sha256sum",
		}, nil
	case CNIPlugins:
		asset := "cni-plugins-linux-" + ref.Arch + "-" + tag + ".tgz"
		return release{
			base: github("containernetworking/plugins"), asset: asset, sums: asset + sumSuffix, inner: ".",
		}, nil
	}
	return release{}, fmt.Errorf("%q is not a project with artifacts", ref.Project)
}
