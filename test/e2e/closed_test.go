//go:build lab && long

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"keelson.dev/keelson/internal/pki"
	"keelson.dev/keelson/test/internal/drive"
	"keelson.dev/keelson/test/internal/lab"
)

const (
	// Only the test's proxy knows these two names.
	mirrorName   = "mirror.lab.test"
	packagesName = "packages.lab.test"
	password     = `sw0rd"fi$h`
)

func TestLongClosedNetwork(t *testing.T) {
	// There are more hosts than sshd lets log in at once.
	hosts := []string{"a", "w"}
	for i := range 11 {
		hosts = append(hosts, fmt.Sprint("lb-", i))
	}
	c := drive.New(t, append([]string{"bastion", "registry"}, hosts...)...)
	authority := startRegistry(c, "registry")
	proxy := startProxy(c, c.Machines["registry"].Address.String()+":5000",
		filepath.Join(artifactsWithPackage(c, "lab-tool"), "packages", "debian", "linux-amd64"))
	c.On("w",
		"rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] http://"+packagesName+"/ ./' >/etc/apt/sources.list")
	for _, host := range hosts {
		c.On(host, "iptables -A INPUT -s "+lab.Gateway+" -p tcp --syn -j DROP")
		c.Hosts[host] = drive.Entry{
			Roles: "loadbalancer", More: "ssh: {bastion: ops@" + c.Machines["bastion"].Address.String() + "}",
		}
	}
	c.Hosts["a"], c.Hosts["w"] = drive.Entry{
		Roles: drive.Plane, More: c.Hosts["a"].More,
	}, drive.Entry{Roles: drive.Worker, More: c.Hosts["w"].More}
	c.Env = []string{"KEELSON_SECRET_PROXY=http://user:letmein@" + proxy, "KEELSON_SECRET_REGISTRY=" + password}
	c.Write("ca.pem", string(authority))
	outside := `proxy: {http: {fromEnv: KEELSON_SECRET_PROXY}, https: {fromEnv: KEELSON_SECRET_PROXY}}
packages: {worker: [lab-tool]}
registries:
  - {name: images.lab.test, mirrors: ["https://` + mirrorName + `:5000"]}
  - {name: "` + mirrorName + `:5000", ca: ca.pem`
	c.More = outside + ", username: puller, password: {fromEnv: KEELSON_SECRET_REGISTRY}}"

	chapter(t, c, "create through a bastion", func(t *testing.T) {
		c.Apply("create the cluster")
		c.Settled()
		direct := net.Dialer{Timeout: time.Second}
		if _, err := direct.DialContext(t.Context(), "tcp", c.Machines["a"].Address.String()+":22"); err == nil {
			t.Fatal("there is a direct way to the hosts")
		}
		equal(t, "the package", c.On("w", "cat /usr/share/lab-tool"), "installed")
		c.On("lb-0", "iptables -D INPUT -s "+lab.Gateway+" -p tcp --syn -j DROP")
		c.Whole()
	})

	pull := func(app, image string) {
		c.Helper()
		c.Create(strings.Replace(web(app, 1, ""), fmt.Sprintf("%q", lab.BusyboxImage),
			image+", imagePullPolicy: Always", 1))
	}
	chapter(t, c, "pull through the proxy, with a private CA and a login", func(t *testing.T) {
		pull("mirrored", "images.lab.test/team/web:1")
		pull("direct", mirrorName+":5000/team/web:1")
		available(c, "mirrored", 1)
		available(c, "direct", 1)
		equal(t, "what others can read", c.On("w",
			"su guest -c 'systemctl cat containerd; grep -rs sw0rd /etc' | grep -c -e letmein -e sw0rd || true"), "0")
	})

	chapter(t, c, "a login that leaves the file leaves the hosts", func(t *testing.T) {
		c.More = outside + "}"
		inOrder(t, c.Apply("drop the login"), "drain w", "configure w", "release w")
		equal(t, "the password", c.On("w", "grep -c sw0rd /etc/containerd/config.toml || true"), "0")
		pull("refused", mirrorName+":5000/team/web:1")
		c.Eventually("the pull is refused", func() error {
			return has(c.Kubectl("describe", "pods", "-l", "app=refused"), "no basic auth credentials")
		})
		c.Settled()
	})
}

// serve answers on the address at which hosts reach the test.
func serve(c *drive.Cluster, handler http.HandlerFunc) (address string) {
	listener, err := new(net.ListenConfig).Listen(c.Context(), "tcp", lab.Gateway+":0")
	c.Must(err)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with the cleanup.
	c.Cleanup(func() { server.Close() })
	return listener.Addr().String()
}

// startRegistry runs a real registry with one image, team/web:1, and gives its CA.
func startRegistry(c *drive.Cluster, host string) []byte {
	address := c.Machines[host].Address.String()
	keys, err := pki.New("registry", time.Now())
	c.Must(err)
	leaf, err := keys.Issue(pki.Leaf{
		Authority: pki.KubernetesCA, CommonName: mirrorName, Names: []string{mirrorName, address}, Lifetime: time.Hour,
	}, time.Now())
	c.Must(err)
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	c.Must(err)
	program := serve(c, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, c.Lab.Registry()) })
	c.On(host,
		fmt.Sprintf(`cd /srv; curl -sfo registry http://%s/; chmod +x registry
			echo '%s' >crt; echo '%s' >key; echo 'puller:%s' >users
		echo '{version: 0.1, storage: {filesystem: {rootdirectory: /srv/data}},
			auth: {htpasswd: {realm: lab, path: /srv/users}},
		  http: {addr: ":5000", tls: {certificate: /srv/crt, key: /srv/key}}}' >config
		systemd-run -q --unit registry /srv/registry serve /srv/config`, program, leaf.Certificate, leaf.Key, hash))

	images := serve(c, http.FileServer(http.Dir(filepath.Join(c.Lab.Artifacts(), "images", "linux-amd64"))).ServeHTTP)
	c.On(host, "systemctl start containerd; curl -sf http://"+images+"/busybox.tar | ctr images import --no-unpack -")
	c.Eventually("push an image", func() error {
		_, err := c.Machines[host].Run(c.Context(),
			"ctr images push -k -u 'puller:"+password+"' "+address+":5000/team/web:1 "+lab.BusyboxImage)
		return err
	})
	return keys.Rings[pki.KubernetesCA].Bundle()
}

// startProxy wants a login, and leads to the registry and to a directory of packages, and nowhere else.
func startProxy(c *drive.Cluster, registry, packages string) (address string) {
	writePackageIndex(c, packages)
	return serve(c, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("user:letmein")):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Host == packagesName:
			http.FileServer(http.Dir(packages)).ServeHTTP(w, r)
		case r.Method == http.MethodConnect && r.Host == mirrorName+":5000":
			tunnel(w, r, registry)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
}

func tunnel(w http.ResponseWriter, r *http.Request, to string) {
	far, err := new(net.Dialer).DialContext(r.Context(), "tcp", to)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
	// Either side may hang up at any time.
	go func() { _, _ = io.Copy(far, near) }()
	_, _ = io.Copy(near, far)
}

func writePackageIndex(c *drive.Cluster, directory string) {
	index := exec.CommandContext(c.Context(), "sh", "-ec", `file=$(ls *.deb)
		{ dpkg-deb -f "$file"; printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n' \
			"$file" "$(wc -c <"$file")" "$(sha256sum <"$file" | cut -c -64)"; } >Packages`)
	index.Dir = directory
	c.Must(index.Run())
}
