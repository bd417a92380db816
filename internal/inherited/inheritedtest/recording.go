// Package inheritedtest gives tests the inspections of clusters that kubeadm has made in the lab.
//
// A recording is an archive. HOST has the lines of its report, HOST:COMPONENT a process with its form, flags and
// variables, and HOST/PATH a file; api/… has what the API gave. Keys and certificates are made anew, from lines
// such as <certificate of CA>, <key of CA> and <leaf of CA: NAME...>.
package inheritedtest

import (
	"embed"
	"encoding/base64"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/inherited"
	"keelson.dev/keelson/spec"
)

//go:embed recorded
var recorded embed.FS

// Recording is a cluster, which a test may edit before it inspects it.
type Recording struct {
	t testing.TB
	// Parts has the archive's files by name.
	Parts map[string]string
}

// Open takes kubeadm, with cp-1 and w-1, or kubespray, with cp-1, w-1 and e-1, which is no Node.
func Open(t testing.TB, name string) *Recording {
	r := &Recording{t, map[string]string{}}
	for _, file := range txtar.Parse(expect.Must(recorded.ReadFile("recorded/" + name + ".txtar"))).Files {
		r.Parts[file.Name] = string(file.Data)
	}
	return r
}

// Replace edits a part, which must have the old text.
func (r *Recording) Replace(part, old, text string) {
	r.t.Helper()
	if !strings.Contains(r.Parts[part], old) {
		r.t.Fatalf("%s lacks %q", part, old)
	}
	r.Parts[part] = strings.Replace(r.Parts[part], old, text, 1)
}

// Add puts lines at the end of a part, which it may begin.
func (r *Recording) Add(part string, lines ...string) {
	r.Parts[part] += strings.Join(lines, "\n") + "\n"
}

// Copy makes another host like one that is there.
func (r *Recording) Copy(host, name, address string) {
	rename := strings.NewReplacer(host, name, r.address(host), address)
	copies := map[string]string{}
	for part, text := range r.Parts {
		if part == "api/configz/"+host || strings.HasPrefix(part, host) {
			copies[rename.Replace(part)] = rename.Replace(text)
		}
	}
	maps.Copy(r.Parts, copies)
}

func (r *Recording) address(host string) string {
	_, rest, _ := strings.Cut(r.Parts[host], "address ")
	return strings.Fields(rest)[0]
}

func line(kind string, fields ...string) string {
	for _, field := range fields {
		kind += " " + base64.StdEncoding.EncodeToString([]byte(field))
	}
	return kind + "\n"
}

// host answers as the host script would.
func (r *Recording) host(name string) inherited.Host {
	reading := inherited.NewReading(spec.Host{Name: name, Address: r.address(name), SSH: spec.SSH{User: "ops"}})
	var report string
	for text := range strings.Lines(r.Parts[name]) {
		words := strings.Fields(text)
		report += line(words[0], words[1:]...)
	}
	for part, text := range r.Parts {
		if component, found := strings.CutPrefix(part, name+":"); found {
			report += process(component, text)
		}
	}
	expect.OK(r.t, reading.Add(report+"end\n"))
	for wanted := reading.Wanted(); len(wanted) > 0; wanted = reading.Wanted() {
		report = ""
		for _, file := range wanted {
			for part, text := range r.Parts {
				if part == name+file.Path || path.Dir(part) == name+file.Path {
					report += line("file", part[len(name):], withKeys(text))
				}
			}
		}
		expect.OK(r.t, reading.Add(report+"end\n"))
	}
	return reading.Host()
}

func process(component, text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	form, unit, _ := strings.Cut(lines[0], " ")
	args, env := component+"\x00", ""
	for _, word := range lines[1:] {
		if strings.HasPrefix(word, "-") {
			args += word + "\x00"
		} else {
			env += word + "\x00"
		}
	}
	return line("process", component, "100", form, unit, args, env, "")
}

// Inspect gives what a healthy cluster would, with a Node for each kubelet and a member for each etcd.
func (r *Recording) Inspect() *inherited.Inspection {
	api := &inherited.API{Nodes: map[string]inherited.Node{}}
	expect.OK(r.t, yaml.Unmarshal([]byte(r.Parts["api/cluster"]), api))
	expect.OK(r.t, yaml.Unmarshal([]byte(r.Parts["api/dns"]), &api.DNS))
	if config := r.Parts["api/kube-proxy"]; config != "" {
		api.KubeProxy = &inherited.KubeProxy{Config: expect.Must(yaml.YAMLToJSON([]byte(config)))}
	}
	seen := &inherited.Inspection{API: api, Etcd: facts.Etcd{Quorum: facts.Known(true)}}
	for _, name := range slices.Sorted(maps.Keys(r.Parts)) {
		if !strings.ContainsAny(name, ":/") {
			r.join(seen, r.host(name))
		}
	}
	return seen
}

func (r *Recording) join(seen *inherited.Inspection, host inherited.Host) {
	name, address := host.Entry.Name, netip.MustParseAddr(host.Entry.Address)
	seen.Hosts = append(seen.Hosts, host)
	if etcd, runs := host.Components[spec.ComponentEtcd]; runs {
		seen.Etcd.Members = append(seen.Etcd.Members, facts.Member{
			ID: uint64(len(seen.Hosts)), Name: etcd.Flags.Get("name"), Healthy: true,
			PeerURL: etcd.Flags.Get("initial-advertise-peer-urls"), Version: spec.Version{Major: 3, Minor: 5,
				Patch: 16},
		})
	}
	if !host.Registers() {
		return
	}
	node := inherited.Node{OS: "linux", Runtime: "containerd://1.7.24", Node: facts.Node{
		Ready: true, Address: address, Version: spec.Version{Major: 1, Minor: 34, Patch: 3},
	}}
	node.Meta.Labels = map[string]string{"kubernetes.io/hostname": name, "beta.kubernetes.io/os": "linux"}
	if config := r.Parts["api/configz/"+name]; config != "" {
		node.KubeletConfig = expect.Must(yaml.YAMLToJSON([]byte(config)))
	}
	if host.Runs(spec.ComponentAPIServer) {
		const role = "node-role.kubernetes.io/control-plane"
		node.Meta.Labels[role], node.Meta.Labels["node.kubernetes.io/exclude-from-external-load-balancers"] = "", ""
		node.Meta.Taints = []spec.Taint{{Key: role, Effect: spec.NoSchedule}}
	}
	seen.API.Nodes[name] = node
}
