package loader

import (
	"cmp"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/spec"
)

// checkAccessFiles holds the API server's files for authentication and authorisation to the rules of the flags
// that they replace. It sees only those that the commit itself brings.
func checkAccessFiles(label string, parsed spec.Parsed, files map[string][]byte) (problems []error) {
	cluster := parsed.Given
	reported := map[string]bool{}
	for _, host := range cluster.Hosts {
		if !host.Has(spec.RoleControlPlane) {
			continue
		}
		custom := cluster.Component(host, spec.ComponentAPIServer)
		for _, file := range custom.Files {
			if file.FromEnv != "" {
				continue
			}
			fault, name := accessFault(custom, file.Path, file.Bytes(files, nil)), cmp.Or(file.Source, file.Path)
			if fault != "" && !reported[name] {
				reported[name] = true
				where, written := mention(label, parsed, name)
				problems = append(problems, fmt.Errorf("%s: %s %s", where, written, fault))
			}
		}
	}
	return problems
}

func accessFault(custom spec.Component, path string, content []byte) string {
	authorizes := slices.Contains(custom.ExtraArgs["authorization-config"], path)
	authenticates := slices.Contains(custom.ExtraArgs["authentication-config"], path)
	if content == nil || !authorizes && !authenticates {
		return ""
	}
	type authorizer struct{ Type string }
	var config struct {
		Authorizers []authorizer
		Anonymous   *struct{}
	}
	unreadable := yaml.Unmarshal(content, &config) != nil
	lists := func(kind string) bool { return slices.Contains(config.Authorizers, authorizer{kind}) }
	switch {
	case unreadable:
		return "is not a configuration that kube-apiserver can read; check its YAML"
	case authorizes && lists("AlwaysAllow"):
		return "has the authorizer AlwaysAllow, so anyone who reaches the API could do anything; remove it"
	case authorizes && (!lists("Node") || !lists("RBAC")):
		return "lacks the authorizer Node or RBAC, which the cluster's own components need; list both"
	case authenticates && config.Anonymous != nil && custom.ExtraArgs["anonymous-auth"] != nil:
		return "sets anonymous, and kube-apiserver does not start with both that and --anonymous-auth; remove the flag"
	}
	return ""
}
