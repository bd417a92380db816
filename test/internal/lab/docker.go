package lab

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

// CRIDockerdVersion is the release of the adapter between the kubelet and Docker.
const CRIDockerdVersion = "0.4.0"

// BuildDocker puts Debian's Docker and cri-dockerd in the cache unless it has them, and returns their programs' paths.
// Call it before [Main], since nothing can be fetched from the lab.
func BuildDocker(ctx context.Context) (paths []string, err error) {
	c, err := findCache()
	if err != nil {
		return nil, err
	}
	engine, adapter := c.path("docker", hostSuite), c.path("docker", "cri-dockerd-"+CRIDockerdVersion)
	paths = []string{
		filepath.Join(engine, "dockerd"), filepath.Join(engine, "docker"), filepath.Join(engine, "docker-proxy"),
		filepath.Join(adapter, "cri-dockerd"),
	}
	// Inside the lab, this is all that may happen.
	if _, err := os.Stat(adapter); err == nil {
		return paths, nil
	}
	return paths, withScratch(ctx, func(c cache) error {
		if err := c.publish(engine, func(dir string) error { return unpackDocker(ctx, c, dir) }); err != nil {
			return err
		}
		return c.publish(adapter, func(dir string) error { return buildCRIDockerd(ctx, dir) })
	})
}

func unpackDocker(ctx context.Context, c cache, to string) error {
	debian := &debian{scratch: c.scratch(), ready: func() error { return installTools(ctx, labTools()) }}
	bin, err := debian.unpackOnce(ctx, hostSuite, "docker.io", "docker-cli")()
	if err != nil {
		return err
	}
	link := func(path string) error {
		return os.Link(filepath.Join(bin, path), filepath.Join(to, filepath.Base(path)))
	}
	return errors.Join(link("docker"), link("../sbin/dockerd"), link("../sbin/docker-proxy"))
}

// buildCRIDockerd builds inside the module, since go install refuses one that replaces others.
func buildCRIDockerd(ctx context.Context, to string) error {
	download := command(ctx, "go", "mod", "download", "-json", "github.com/Mirantis/cri-dockerd@v"+CRIDockerdVersion)
	download.Dir = to
	text, err := output(download)
	if err != nil {
		return err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(text), &module); err != nil {
		return err
	}
	build := command(ctx, "go", "build", "-mod=readonly", "-ldflags=-s", "-o", filepath.Join(to, "cri-dockerd"), ".")
	build.Dir, build.Env = module.Dir, append(os.Environ(), "CGO_ENABLED=0")
	_, err = output(build)
	return err
}
