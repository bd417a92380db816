//go:build lab && long

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/test/internal/drive"
)

// TestLongPackage builds the last commit, not the working tree. `make test-long` installs nfpm for it, since the lab
// has no way out.
func TestLongPackage(t *testing.T) {
	parcel := t.TempDir()
	inParcel := func(script string, args ...string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), "bash", append([]string{"-ec", script, "bash"}, args...)...)
		command.Dir, command.Env = parcel, append(os.Environ(), "GOPROXY=off")
		if said, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", script, err, said)
		}
	}
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	inParcel(`git clone -q "file://$1" clone; make -C clone dist PLATFORMS=linux/amd64 DIST_FLAGS= VERSION=1.2.3
		mv clone/dist/keelson_1.2.3_amd64.deb keelson.deb; rm -rf clone`, checkout)

	c := drive.New(t, "admin", "solo")
	c.Put(drive.All, "solo")
	commit := c.Commit("create the cluster")
	// Lab hosts have no git, so the repository arrives as files.
	inParcel(`cp "$1" id; cp "$2" known_hosts; tar -cf infra.tar -C "$3" .git
		tar -chf artifacts.tar -C "$4" images "kubernetes/v$5" "etcd/v$6"`, c.Lab.SSHKey(), c.Lab.KnownHosts(), c.Repo,
		c.Lab.Artifacts(), c.Kubernetes, c.Etcd)
	server := serve(c, http.FileServer(http.Dir(parcel)).ServeHTTP)
	admin := func(script string) string {
		c.Helper()
		return c.On("admin", fmt.Sprintf("set -o pipefail; cd /; get() { curl -sSf http://%s/$1; }\n%s",
			server, script))
	}
	const asService = "sudo -Hu keelson keelson "

	chapter(t, c, "dpkg installs it, and starts nothing", func(t *testing.T) {
		admin("get keelson.deb >/root/keelson.deb; dpkg -i /root/keelson.deb")
		contains(t, admin("keelson version"), "keelson v1.2.3,")
		equal(t, "the service", admin("systemctl show keelson -p ActiveState,UnitFileState --value | xargs"),
			"inactive disabled")
		equal(t, "who may read the settings and the home",
			admin("stat -c '%U %a' /etc/keelson-loop.env ~keelson | xargs"), "root 600 keelson 700")
	})

	chapter(t, c, "the service creates a cluster", func(t *testing.T) {
		admin(`mkdir /srv/infra /srv/artifacts; get infra.tar | tar -xC /srv/infra
			get artifacts.tar | tar -xC /srv/artifacts; chmod -R a+rX /srv
			get id | sudo -Hu keelson sh -c 'umask 077; mkdir ~/.ssh; cat >~/.ssh/id_ed25519'
			get known_hosts | sudo -Hu keelson sh -c 'cat >~/.ssh/known_hosts'
			sed -i 's|^KEELSON_REPO=.*|KEELSON_REPO=file:///srv/infra\nKEELSON_ARTIFACTS=/srv/artifacts|' \
				/etc/keelson-loop.env
			grep -qx KEELSON_REPO=file:///srv/infra /etc/keelson-loop.env
			systemctl enable --now keelson`)
		c.Eventually("the service applies the commit", func() error {
			return has(admin(asService+"state history -o json || true; journalctl -u keelson -n 20 --no-pager"),
				`"outcome": "applied"`)
		})
		contains(t, admin(asService+"status"), commit[:12], "solo")
		equal(t, "restarts", admin("systemctl show keelson -p NRestarts --value"), "0")
		contains(t, admin("cat /proc/$(systemctl show keelson -p MainPID --value)/status"), "NoNewPrivs:\t1",
			"Seccomp:\t2", "CapBnd:\t"+strings.Repeat("0", 16))
		c.UseKubeconfig(admin(asService + "kubeconfig"))
		c.Must(c.NodesAre("solo"))
		c.Create(web("web", 1, ""))
		available(c, "web", 1)
	})

	chapter(t, c, "an upgrade restarts it, and keeps its settings", func(t *testing.T) {
		before := invocations(c, "keelson", "admin")
		admin("dpkg -i /root/keelson.deb; grep -q /srv/infra /etc/keelson-loop.env")
		equal(t, "it is the same process", invocations(c, "keelson", "admin") == before, false)
		equal(t, "the service", admin("systemctl show keelson -p ActiveState,UnitFileState --value | xargs"),
			"active enabled")
	})

	chapter(t, c, "a purge stops it, and leaves the cluster and its keys", func(t *testing.T) {
		admin("dpkg --purge keelson; test -s ~keelson/.local/state/keelson/state.json")
		equal(t, "what is left", admin("pgrep -u keelson || true; find /etc /usr -name '*keelson*'"), "")
		c.Must(c.NodesAre("solo"))
	})
}
