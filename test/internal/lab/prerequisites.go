package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// Check names at once all that this machine lacks for the lab, and set-up cannot install. It changes nothing.
func Check(ctx context.Context) error {
	if err := checkPlatform(); err != nil {
		return err
	}
	var lacks []string
	for program, remedy := range map[string]string{
		"micromamba": "it fetches Kubernetes and the linter from conda-forge; it is one static file, " +
			"which https://mamba.readthedocs.io tells how to install",
		"git": "install it",
	} {
		if _, err := exec.LookPath(program); err != nil {
			lacks = append(lacks, program+" on the PATH: "+remedy)
		}
	}
	slices.Sort(lacks)
	if missing := missingPackages(labTools()); len(missing) > 0 && !installed("apt-get") {
		lacks = append(lacks, strings.Join(missing, ", ")+": install them, since there is no apt-get to do so")
	}
	return lacking(append(lacks, kernelLacks(ctx)...))
}

func checkPlatform() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return fmt.Errorf("the lab needs Linux on amd64 and root, and this is %s on %s: use a virtual machine",
			runtime.GOOS, runtime.GOARCH)
	}
	return nil
}

func checkMachine() error {
	if os.Geteuid() != 0 {
		return errors.Join(checkPlatform(), lacking([]string{lacksRoot}))
	}
	return checkPlatform()
}

const lacksRoot = `root, to make namespaces, mounts and cgroups: run it again with sudo env "PATH=$PATH"`

func lacking(lacks []string) error {
	if len(lacks) == 0 {
		return nil
	}
	return errors.New("this machine lacks what the lab needs:\n  - " + strings.Join(lacks, "\n  - ") +
		"\n`make test-unit` needs none of it")
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// kernelLacks tries each feature in namespaces that end with the trial. One whose tool set-up has yet to install is
// passed over, so set-up asks again.
func kernelLacks(ctx context.Context) (lacks []string) {
	if os.Geteuid() != 0 {
		return []string{lacksRoot}
	}
	works := func(script string) bool {
		return execute(ctx, "unshare", "--net", "--mount", "--pid", "--fork", "sh", "-ec", script) == nil
	}
	if installed("unshare") && !works("true") {
		return []string{"CAP_SYS_ADMIN, to make namespaces: use a virtual machine, or a privileged container"}
	}
	for _, feature := range []struct{ name, module, tool, trial string }{
		{"bridges", "bridge", "ip", "ip link add trial type bridge"},
		{"veth links", "veth", "ip", "ip link add trial type veth"},
		{"nftables' bridge family", "nf_tables", "nft", "nft add table bridge trial"},
		{"overlayfs", "overlay", "mount", `mount -t tmpfs tmpfs /mnt; cd /mnt; mkdir a b c
			mount -t overlay -o lowerdir=a:b overlay c`},
	} {
		if installed("unshare") && installed(feature.tool) && !works(feature.trial) {
			lacks = append(lacks, fmt.Sprintf("%s in the kernel: run `modprobe %s`, or boot a kernel that has it",
				feature.name, feature.module))
		}
	}
	if missing := missingControllers(); len(missing) > 0 {
		lacks = append(lacks, "the cgroup controllers "+strings.Join(missing, ", ")+
			": turn them on in the kernel's command line, as with cgroup_enable=memory")
	}
	return lacks
}

func missingControllers() []string {
	unified, _ := os.ReadFile(cgroupRoot + "/cgroup.controllers") // v1 has a directory for each instead
	return slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(name string) bool {
		_, err := os.Stat(cgroupRoot + "/" + name)
		return err == nil || slices.Contains(strings.Fields(string(unified)), name)
	})
}
