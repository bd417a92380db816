package addon

import "testing"

func TestSpellingOfTheNamespaceKeepsTheID(t *testing.T) {
	for _, kind := range [][2]string{
		{"", "Service"}, {"", "Namespace"}, {"apps", "Deployment"}, {"example.com", "Widget"},
	} {
		bare, spelt := identify(kind[0], kind[1], "", "a"), identify(kind[0], kind[1], "default", "a")
		if bare != spelt {
			t.Errorf("%v and %v differ", bare, spelt)
		}
	}
	if id := identify("rbac.authorization.k8s.io", "ClusterRole", "shop", "a"); id.Namespace != "" {
		t.Errorf("%v has a namespace", id)
	}
}
