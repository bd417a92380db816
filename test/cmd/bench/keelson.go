package main

import (
	"fmt"
	"time"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

type keelsonInstaller struct {
	*drive.Cluster
	tool  tool
	flags []string
}

func newKeelson(c *drive.Cluster, version string, variant tool, flags []string) keelsonInstaller {
	c.Kubernetes = version
	if variant == keelsonNoAddons {
		c.More = "network: {dns: none, kubeProxy: false}"
	}
	return keelsonInstaller{c, variant, flags}
}

func (k keelsonInstaller) describe(s shape) {
	clear(k.Hosts)
	k.Put(drive.Plane, s.planes...)
	k.Put(drive.Worker, s.workers...)
	if k.tool != keelson {
		for name, entry := range k.Hosts {
			entry.More = drive.NoProof
			k.Hosts[name] = entry
		}
	}
}

func (k keelsonInstaller) stage(shapes []shape) {
	for _, s := range shapes {
		k.describe(s)
		k.Commit("stage")
		k.Start("stage").Exits(0)
	}
}

// kubeconfig names a server, since the state has none so early.
func (k keelsonInstaller) kubeconfig() string {
	return k.Kubeconfig("--server", "https://"+apiAddress(k.Cluster, first))
}

func (k keelsonInstaller) create() func() {
	k.describe(created)
	k.Commit("create the cluster")
	return k.once
}

func (k keelsonInstaller) replace() func() {
	k.describe(replaced)
	k.Commit("replace " + oldPlane)
	return k.once
}

func (k keelsonInstaller) upgrade() func() {
	k.Kubernetes = lab.KubernetesVersion
	k.stage([]shape{created})
	return k.once
}

func (k keelsonInstaller) once() {
	k.Logf("%s", k.Start(append([]string{"reconcile", "--once"}, k.flags...)...).Exits(0).Output())
}

func (k keelsonInstaller) join() (timed, finish func()) {
	started := time.Now()
	loop := k.Start(append([]string{"reconcile"}, k.flags...)...)
	k.Cleanup(func() {
		if loop.Wait() != 0 {
			k.Logf("the loop's log:\n%s", loop.Log())
		}
	})
	k.awaitPass(started)
	k.describe(joined)
	k.Write("cluster.yaml", k.File())
	timed = func() {
		started = time.Now()
		k.Git("commit", "-qam", "add "+newWorker)
	}
	return timed, func() {
		k.awaitPass(started)
		k.Logf("%s", loop.Terminate().Exits(0).Output())
	}
}

// awaitPass waits for the loop to end a good pass on the newest commit.
func (k keelsonInstaller) awaitPass(since time.Time) {
	commit := k.Git("rev-parse", "HEAD")
	k.Eventually("wait for the loop", func() error {
		status := k.Start("status", "-o", "json")
		status.Wait()
		last := drive.Decode[struct{ LastPass state.Pass }](status).LastPass
		if last.Started.Before(since) || last.Commit != commit ||
			(last.Outcome != state.Applied && last.Outcome != state.Unchanged) {
			return fmt.Errorf("its last pass is %+v", last)
		}
		return nil
	})
}

func (k keelsonInstaller) check(shape) { k.Whole() }
