package component_test

import (
	"strings"
	"testing"

	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
)

const registries = `
registries:
  - {name: docker.io, mirrors: ["https://mirror.example.com:5000/v2/hub"]}
  - {name: "mirror.example.com:5000", ca: audit.yaml, username: "it's \"me\"", password: {fromEnv: KEELSON_SECRET_A}}
`

func TestRegistries(t *testing.T) {
	const registry = "plugins/" + criV2 + "/registry/"
	w := newWorld(registries)
	w.machine.System.ContainerdConfig = "version = 2\n[plugins.'" + criV2 +
		"'.registry]\nconfig_path = '/etc/theirs:/etc/other'\n" +
		"[plugins.'" + criV2 + "'.registry.configs.'theirs.example.com'.auth]\nusername = 'them'\n"
	config := string(w.file(component.Containerd, "config.toml").Content)
	expect.Same[any](t, `it's "me"`, lookup(t, config, registry+"configs/mirror.example.com:5000/auth/username"))
	expect.Same(t, `# Written by Keelson, which puts back any edit.
server = "https://registry-1.docker.io"

[host."https://mirror.example.com:5000/v2/hub"]
capabilities = ["pull", "resolve"]
ca = "/etc/theirs/mirror.example.com:5000/keelson-ca.crt"
override_path = true
`, string(w.file(component.Containerd, "/etc/theirs/docker.io/hosts.toml").Content))

	again := newWorld(registries)
	again.machine.System.ContainerdConfig = config
	expect.Same(t, config, string(again.file(component.Containerd, "config.toml").Content))
	expect.Same(t, w.render(component.Containerd).Digest(), again.render(component.Containerd).Digest())

	dropped := merged(config)
	expect.Same(t, false, strings.Contains(dropped, "mirror.example.com"))
	expect.Same[any](t, "them", lookup(t, dropped, registry+"configs/theirs.example.com/auth/username"))
}

func TestAProxysPasswordStaysOutOfPublicFiles(t *testing.T) {
	w := newWorld("\nproxy: {https: {fromEnv: KEELSON_SECRET_PROXY}, noProxy: [.example.com]}\n")
	w.Secrets = map[string]string{"KEELSON_SECRET_PROXY": `http://me:pa"$s@proxy.example.com`}
	contents := ""
	for _, file := range w.render(component.Containerd).Files {
		if strings.Contains(string(file.Content), "proxy.example.com") {
			expect.Same(t, 0o600, int(file.Mode))
			contents += string(file.Content)
		}
	}
	const exempt = `="localhost,127.0.0.1,10.244.0.0/16,10.96.0.0/12,.svc,.cluster.local,.example.com"` + "\n"
	const url = `="http://me:pa\"\$s@proxy.example.com"` + "\n"
	expect.Same(t, "https_proxy"+url+"HTTPS_PROXY"+url+"no_proxy"+exempt+"NO_PROXY"+exempt, contents)
}

func TestARegistryThatLeavesTheFileIsNoticed(t *testing.T) {
	host := newWorld("\nregistries: [{name: a.example.com}, {name: b.example.com}]").installed()
	after := newWorld("\nregistries: [{name: a.example.com}]")
	drift := after.compare(component.Containerd, host)
	expect.Same(t, []string{"/etc/containerd/certs.d/b.example.com/hosts.toml is no longer needed"}, drift.Reasons)
	expect.Same(t, false, drift.Restart)
}

func TestRegistriesAreNotSetBesideWhatContainerdRefuses(t *testing.T) {
	for _, old := range []string{"mirrors.'a.example.com'", "configs.'a.example.com'.tls"} {
		w := newWorld(registries)
		w.machine.System.ContainerdConfig = "version = 2\n[plugins.'" + criV2 + "'.registry." + old + "]\n"
		if _, err := w.Render(component.Containerd, w.machine); err == nil {
			t.Errorf("%s is accepted", old)
		}
	}
}
