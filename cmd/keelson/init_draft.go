package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"keelson.dev/keelson/spec"
)

//go:embed init.yaml.tmpl
var draftTemplate string

// draft is a first cluster file, with values as they were typed. The parser alone judges them.
type draft struct {
	Name, Version, User, Port, Bastion string
	Hosts                              []draftHost
}

type draftHost struct {
	Name    string      `json:"name"`
	Address string      `json:"address"`
	Roles   []spec.Role `json:"roles"`

	typed                 string
	nameGiven, rolesGiven bool
}

// setHosts reads words of the form [NAME=]ADDRESS[:ROLE,...], and fills in what they leave out.
func (d *draft) setHosts(words []string) error {
	d.Hosts = make([]draftHost, len(words))
	for i, word := range words {
		if err := d.Hosts[i].read(word); err != nil {
			return fmt.Errorf("%s: %w", word, err)
		}
	}
	d.nameHosts()
	d.dealRoles()
	return nil
}

func (h *draftHost) read(word string) (err error) {
	h.typed = word
	if name, rest, named := strings.Cut(word, "="); named {
		h.Name = strings.ToLower(name)
		h.nameGiven = true
		word = rest
	}
	var roles string
	h.Address, roles, h.rolesGiven = strings.Cut(word, ":")
	_, notPort := strconv.Atoi(roles)
	switch {
	case strings.Count(word, ":") > 1 || strings.Contains(word, "/"):
		return errors.New(
			"this is not [NAME=]ADDRESS[:ROLE,...]; give a name or an IPv4 address, with no scheme, port or mask")
	case strings.Contains(h.Address, "@"):
		return errors.New("the address holds a user; give the address alone, and the user with --user")
	case strings.Contains(h.Address, ","):
		return errors.New("the address holds a comma; put spaces between hosts, and a colon before roles")
	case notPort == nil:
		return errors.New("roles follow the colon; give the port with --port")
	case h.rolesGiven:
		h.Roles, err = readRoles(roles)
	}
	return err
}

func listedWords(text string) []string {
	return strings.FieldsFunc(text, func(char rune) bool { return char == ',' || unicode.IsSpace(char) })
}

func readRoles(text string) ([]spec.Role, error) {
	const remedy = "use etcd, controlplane, worker or loadbalancer, with commas between them"
	words := listedWords(strings.ToLower(text))
	if len(words) == 0 {
		return nil, errors.New("no role is named; " + remedy)
	}
	for _, word := range words {
		if !slices.Contains(spec.Roles(), spec.Role(word)) {
			return nil, fmt.Errorf("%q is not a role; %s", word, remedy)
		}
	}
	return slices.DeleteFunc(spec.Roles(), func(role spec.Role) bool {
		return !slices.Contains(words, string(role))
	}), nil
}

// nameHosts calls a host by the first label of its address where it can, and otherwise node-N.
func (d *draft) nameHosts() {
	taken := map[string]bool{}
	for _, host := range d.Hosts {
		taken[host.Name] = true
	}
	for i := range d.Hosts {
		host := &d.Hosts[i]
		if host.nameGiven {
			continue
		}
		name, _, _ := strings.Cut(strings.ToLower(host.Address), ".")
		if _, err := netip.ParseAddr(host.Address); err == nil || len(validation.IsDNS1123Label(name)) > 0 {
			name = ""
		}
		for n := i + 1; name == "" || taken[name]; n++ {
			name = "node-" + strconv.Itoa(n)
		}
		host.Name, taken[name] = name, true
	}
}

// dealRoles makes workers of hosts without roles. Unless the user has placed the control plane, it goes on an odd
// number of them.
func (d *draft) dealRoles() {
	var open []*draftHost
	placed := false
	for i, host := range d.Hosts {
		placed = placed || slices.Contains(host.Roles, spec.RoleEtcd) ||
			slices.Contains(host.Roles, spec.RoleControlPlane)
		if !host.rolesGiven {
			open = append(open, &d.Hosts[i])
		}
	}
	for i, host := range open {
		host.Roles = []spec.Role{spec.RoleWorker}
		if !placed && (i == 0 || i < 3 && len(open) >= 3) {
			host.Roles = []spec.Role{spec.RoleEtcd, spec.RoleControlPlane, spec.RoleWorker}
		}
	}
}

var plainScalar = regexp.MustCompile(`^\w[-\w.]*$`)

// yamlText leaves out the quotes only where every reader of YAML would still see this text.
func yamlText(text string) string {
	if written, err := yaml.Marshal(text); err == nil && plainScalar.MatchString(text) && string(written) == text+"\n" {
		return text
	}
	return strconv.Quote(text)
}

func yamlNumber(text string) string {
	if number, err := strconv.Atoi(text); err == nil {
		return strconv.Itoa(number)
	}
	return strconv.Quote(text)
}

// render gives the file only if it is valid.
func (d *draft) render() ([]byte, *spec.Cluster, error) {
	var text bytes.Buffer
	layout := template.Must(template.New("").Funcs(template.FuncMap{"text": yamlText, "number": yamlNumber}).
		Parse(draftTemplate))
	if err := layout.Execute(&text, d); err != nil {
		return nil, nil, err
	}
	cluster, err := spec.Parse("cluster.yaml", text.Bytes())
	if err != nil {
		return nil, nil, err
	}
	return text.Bytes(), cluster, nil
}

func (d *draft) problems() (found spec.Errors) {
	_, _, err := d.render()
	errors.As(err, &found)
	return found
}

// faults is what the parser has against the whole file, and against the keys that start in this way.
func (d *draft) faults(prefix string) error {
	var all []error
	for _, problem := range d.problems() {
		if problem.Key == "" || strings.HasPrefix(problem.Key, prefix) {
			all = append(all, d.explain(problem))
		}
	}
	return errors.Join(all...)
}

// check words the parser's problems for someone who has typed flags and has no file to look at.
func (d *draft) check(withHosts bool) error {
	flags := map[string]string{
		"name": "--name", "kubernetes.version": "--kubernetes-version", "ssh.user": "--user", "ssh.port": "--port",
		"ssh.bastion": "--bastion",
	}
	var all []error
	for _, problem := range d.problems() {
		switch flag, isFlag := flags[problem.Key]; {
		case isFlag:
			all = append(all, fmt.Errorf("%s: %w", flag, d.explain(problem)))
		case withHosts:
			all = append(all, d.explain(problem))
		}
	}
	return errors.Join(all...)
}

var (
	hostKeyPath = regexp.MustCompile(`^hosts\[(\d+)\]`)
	otherHost   = regexp.MustCompile(`by hosts\[\d+\]\S* on line \d+`)
)

func (d *draft) explain(problem spec.Error) error {
	if strings.Contains(problem.Remedy, "set internalAddress") {
		problem.Remedy = "give the IPv4 address at which the other hosts reach this one"
	}
	said := otherHost.ReplaceAllString(problem.Message, "by another host") + "; " + problem.Remedy
	if found := hostKeyPath.FindStringSubmatch(problem.Key); found != nil {
		index, _ := strconv.Atoi(found[1])
		return fmt.Errorf("%s: %s", d.Hosts[index].typed, said)
	}
	return errors.New(said)
}
