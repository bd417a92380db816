package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// conda fetches programs from conda-forge.
type conda struct {
	scratch string
	// Installs take turns, so that the first parses the channel's index for all.
	mu sync.Mutex
}

func findMicromamba() (string, error) {
	path, err := exec.LookPath("micromamba")
	if err != nil {
		return "", errors.New("the lab gets Kubernetes and CoreDNS from conda-forge, and micromamba is not on " +
			"root's PATH: " +
			"install it as https://mamba.readthedocs.io describes (it is one static file), and try again")
	}
	return path, nil
}

func (c *conda) kubernetesOnce(ctx context.Context, version string) programs {
	packages := []string{"kubernetes-server==" + version, "kubernetes-node==" + version}
	if version == KubernetesVersion {
		packages = append(packages, "kubernetes-client=="+version)
	}
	return c.installOnce(ctx, packages...)
}

// installOnce leaves out dependencies: the programs need libc at most.
func (c *conda) installOnce(ctx context.Context, packages ...string) programs {
	return sync.OnceValues(func() (string, error) {
		micromamba, err := findMicromamba()
		if err != nil {
			return "", err
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		dir, err := os.MkdirTemp(c.scratch, "conda")
		if err != nil {
			return "", err
		}
		// Otherwise micromamba lists the environment in the user's home.
		settings := filepath.Join(dir, "settings.yaml")
		if err := os.WriteFile(settings, []byte("register_envs: false\n"), 0o644); err != nil {
			return "", err
		}
		root, prefix := filepath.Join(c.scratch, "mamba"), filepath.Join(dir, "env")
		args := []string{
			"create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge",
			"--prefix", prefix,
		}
		cmd := command(ctx, micromamba, append(args, packages...)...)
		cmd.Env = append(os.Environ(),
			"MAMBA_ROOT_PREFIX="+root, "CONDA_PKGS_DIRS="+filepath.Join(root, "pkgs"), "MAMBARC="+settings)
		_, err = output(cmd)
		return filepath.Join(prefix, "bin"), err
	})
}
