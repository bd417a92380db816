package loader

import (
	"fmt"

	"keelson.dev/keelson/spec"
)

// checkAuthorities looks at each registry's ca that could be read. Anyone on a host can read its copy there.
func checkAuthorities(label string, cluster *spec.Cluster, files map[string][]byte) (problems []error) {
	for _, registry := range cluster.Registries {
		content := files[registry.CA]
		if content == nil {
			continue
		}
		if fault := spec.AuthorityFault(content); fault != "" {
			problems = append(problems, fmt.Errorf("%s: %s, the ca of the registry %s, %s",
				label, registry.CA, registry.Name, fault))
		}
	}
	return problems
}
