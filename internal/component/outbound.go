package component

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

const (
	proxyEnvPath = ConfigDir + "/proxy.env"
	registryDir  = "/etc/containerd/certs.d"
	// loginsNote starts the line of containerd's file that lists the logins that are Keelson's to remove.
	loginsNote = "# Keelson keeps the logins of: "
)

// ProxyVariables gives NAME=VALUE pairs for programs that fetch from outside, in both of the usual spellings.
func (l *Layout) ProxyVariables() (pairs []string) {
	proxy, network := l.Spec.Proxy, l.Spec.Network
	if proxy == nil {
		return nil
	}
	own := []string{
		"localhost",
		"127.0.0.1",
		network.PodCIDR.String(),
		network.ServiceCIDR.String(),
		".svc",
		"." + network.DNSDomain,
	}
	if network.DualStack() {
		own = append(own, "::1")
	}
	add := func(name, value string) {
		if value != "" {
			pairs = append(pairs, name+"="+value, strings.ToUpper(name)+"="+value)
		}
	}
	add("http_proxy", cmp.Or(proxy.HTTP.Text, strings.TrimSpace(l.Secrets[proxy.HTTP.FromEnv])))
	add("https_proxy", cmp.Or(proxy.HTTPS.Text, strings.TrimSpace(l.Secrets[proxy.HTTPS.FromEnv])))
	own = slices.DeleteFunc(own, func(entry string) bool { return entry == "" })
	add("no_proxy", strings.Join(slices.Concat(own, proxy.NoProxy), ","))
	return pairs
}

// proxyFile is apart from the unit, which anyone on the host can read.
func (l *Layout) proxyFile() File { return environmentFile(proxyEnvPath, l.ProxyVariables()) }

// serverOf is where a registry's name leads.
func serverOf(name string) string {
	if name == "docker.io" {
		return "registry-1.docker.io"
	}
	return name
}

// registryFiles are read at each pull, so they need no restart.
func (l *Layout) registryFiles(dir string) (files []File) {
	authorities := map[string]string{}
	for _, registry := range l.Spec.Registries {
		if registry.CA != "" {
			file := publicFile(dir+"/"+registry.Name+"/keelson-ca.crt", l.Files[registry.CA]).passive()
			files, authorities[registry.Name] = append(files, file), file.Path
		}
	}
	type endpoint struct {
		URL, CA string
		// WholePath is set when the URL already leads into the registry's API.
		WholePath bool
	}
	for _, registry := range l.Spec.Registries {
		var mirrors []endpoint
		for _, mirror := range registry.Mirrors {
			// Parse has checked the URL.
			parsed, _ := url.Parse(mirror)
			mirrors = append(mirrors, endpoint{
				mirror, authorities[strings.ToLower(parsed.Host)], strings.HasPrefix(parsed.Path, "/v2/"),
			})
		}
		files = append(files, publicFile(dir+"/"+registry.Name+"/hosts.toml", render("hosts.toml", struct {
			Server  endpoint
			Mirrors []endpoint
		}{endpoint{URL: "https://" + serverOf(registry.Name), CA: authorities[registry.Name]}, mirrors})).passive())
	}
	return files
}

// registrySettings gives Keelson's keys below containerd's registry table, the directory for
// registryFiles, and the note that lists the logins. The host's own directory is used where it has one.
func (l *Layout) registrySettings(own table) (settings map[string]string, dir, note string, err error) {
	if len(l.Spec.Registries) == 0 {
		return nil, "", "", nil
	}
	mirrors, _ := own["mirrors"].(table)
	configs, _ := own["configs"].(table)
	clash := len(mirrors) > 0
	for _, config := range configs {
		settings, _ := config.(table)
		clash = clash || settings["tls"] != nil
	}
	if clash {
		return nil, "", "", fmt.Errorf("%s has registry.mirrors or registry.configs.*.tls, which containerd refuses "+
			"beside the files that `registries` needs; move them into the cluster file", ContainerdConfigPath)
	}
	paths, _ := own["config_path"].(string)
	paths = cmp.Or(paths, registryDir)
	settings = map[string]string{"config_path": paths}
	var logins []string
	for _, registry := range l.Spec.Registries {
		if server := serverOf(registry.Name); registry.Username != "" {
			settings["configs/"+server+"/auth/username"] = registry.Username
			settings["configs/"+server+"/auth/password"] = l.Secrets[registry.Password.FromEnv]
			logins = append(logins, server)
		}
	}
	if len(logins) > 0 {
		note = loginsNote + strings.Join(logins, " ") + "\n"
	}
	return settings, filepath.SplitList(paths)[0], note, nil
}

// dropLogins deletes those that the file's old note lists and the new one does not. It reports whether the notes
// differ.
func dropLogins(own table, file []byte, note string) bool {
	old := ""
	for line := range bytes.Lines(file) {
		if bytes.HasPrefix(line, []byte(loginsNote)) {
			old = string(line)
		}
	}
	configs, _ := own["configs"].(table)
	kept := strings.Fields(strings.TrimPrefix(note, loginsNote))
	for server := range strings.FieldsSeq(strings.TrimPrefix(old, loginsNote)) {
		if !slices.Contains(kept, server) {
			delete(configs, server)
		}
	}
	return old != note
}
