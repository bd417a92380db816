//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keelson.dev/keelson/state"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

// checked is what `keelson check -o json` prints.
type checked struct {
	Hosts []struct {
		Name     string
		Findings []struct{ Check, Result, Problem, Remedy string }
	}
}

// check runs `keelson check`. It gives "host check result" for each finding, and each host's failures as a pass words
// them. The lab's disk is the machine's own, so how full it is does not count.
func check(c *drive.Cluster, code int, args ...string) (found string, failures map[string]string) {
	c.Helper()
	var all []string
	failures = map[string]string{}
	for _, host := range drive.Decode[checked](c.Start(append([]string{"check", "-o", "json"}, args...)...).
		Exits(code)).Hosts {
		for _, finding := range host.Findings {
			c.Logf("%s: %+v", host.Name, finding)
			// The machine's disk may be nearly full, and Debian's containerd is older than upstream supports.
			if finding.Check != "disk" && !strings.Contains(finding.Problem, "is not supported with Kubernetes") {
				all = append(all, host.Name+" "+finding.Check+" "+finding.Result)
			}
			if finding.Result == "failed" {
				failures[host.Name] = strings.TrimSpace(failures[host.Name] + "\n" + finding.Problem + "; " +
					finding.Remedy)
			}
		}
	}
	return strings.Join(all, ", "), failures
}

func TestCheck(t *testing.T) {
	names := []string{"cp", "busy", "clone", "walled"}
	c := drive.New(t, names...)
	c.Put(drive.Plane, "cp")
	c.Put(drive.Worker, names[1:]...)
	knownHosts := func() string {
		text, err := os.ReadFile(c.Lab.KnownHosts())
		c.Must(err)
		return string(text)
	}

	chapter(t, c, "blank hosts pass, with no commit", func(t *testing.T) {
		c.Write("draft.yaml", c.File())
		found, _ := check(c, 0, "--file", filepath.Join(c.Repo, "draft.yaml"))
		equal(t, "the findings", found, "")
	})

	chapter(t, c, "hosts that cannot be entered, or are another's", func(t *testing.T) {
		c.Each((*lab.Host).Untrust, "busy")
		c.Hosts["clone"] = drive.Entry{Roles: drive.Worker, More: "ssh: {user: guest}"}
		c.On("walled", "mkdir -p /etc/kubernetes; touch /etc/kubernetes/kubelet.conf")
		c.Commit("create the cluster")
		trusted := knownHosts()
		found, failures := check(c, 1, "--accept-new-host-keys")
		equal(t, "the findings", found, "busy login failed, clone sudo failed, walled traces failed")
		contains(t, failures["busy"], "keelson trust")
		contains(t, failures["clone"], "sudoers")
		equal(t, "known_hosts", knownHosts(), trusted)
		_, err := os.Stat(c.State)
		equal(t, "there is no state", os.IsNotExist(err), true)

		pass := c.Once(3)
		refusedBy(t, pass, "foreign-host")
		trace, _, _ := strings.Cut(failures["walled"], ";")
		contains(t, pass.Refusals[0].Message, trace, "/etc/kubernetes/kubelet.conf")
		c.On("walled", "rm -r /etc/kubernetes")
		contains(t, c.Once(1).Error, failures["busy"], failures["clone"])
		c.Each((*lab.Host).Trust, "busy")
		c.Put(drive.Worker, "clone")
	})

	chapter(t, c, "a pass keeps out the hosts that fail, and takes one with a warning", func(t *testing.T) {
		const second = "10.77.200.1"
		c.On("busy", `printf 'listen squatter\n  bind :10250\n' >/run/squatter.cfg
			systemd-run -q --unit squatter -p Type=forking haproxy -D -f /run/squatter.cfg
			ip route add 10.244.1.128/25 dev eth0
			ip address add `+second+`/16 dev eth0`)
		c.On("clone", "echo "+c.On("cp", "cat /etc/machine-id")+" >/etc/machine-id")
		c.Must(c.Machines["walled"].BlockPort(t.Context(), 10250))
		both := filepath.Join(c.TempDir(), "known_hosts")
		c.Must(os.WriteFile(both,
			[]byte(knownHosts()+strings.ReplaceAll(knownHosts(), c.Machines["busy"].Address.String(), second)), 0o600))
		c.Env = []string{"KEELSON_KNOWN_HOSTS=" + both}
		c.CommitText("list one machine twice", c.File()+"  - {name: twin, address: "+second+", roles: [worker]}\n")

		before := footprints(c, names...)
		found, failures := check(c, 1)
		equal(t, "the findings", found, "busy machine-id failed, busy ports failed, busy routes failed, "+
			"clone machine-id warning, cp machine-id warning, "+
			"twin machine-id failed, twin ports failed, twin routes failed, walled reachability failed")
		contains(t, failures["busy"], "same machine as twin", "port 10250", "haproxy", "10.244.1.128/25 on eth0")
		contains(t, failures["walled"], "port 10250 is blocked", "from cp", "dropped")
		untouched(c, before)

		pass := c.Once(4)
		equal(t, "the clone", row(t, pass, "clone").Result, state.HostJoined)
		for name, reasons := range failures {
			contains(t, row(t, pass, name).Cause, reasons)
		}
		equal(t, "busy had a step",
			slices.ContainsFunc(pass.Steps, func(step state.StepResult) bool { return step.Host == "busy" }), false)
		untouched(c, map[string]string{"busy": before["busy"], "walled": before["walled"]})
	})

	chapter(t, c, "the cluster's own ports and routes are no collision", func(t *testing.T) {
		c.Env = nil
		c.Drop("busy", "walled")
		c.Commit("keep the members")
		contains(t, c.On("cp", "ip route show proto 75"), "10.244.")
		found, _ := check(c, 0)
		equal(t, "the findings", found, "clone machine-id warning, cp machine-id warning")
		c.Start("check").Exits(0, "→ delete /etc/machine-id", "set containerd.version",
			"0 ok, 2 with warnings, 0 failed")
	})
}
