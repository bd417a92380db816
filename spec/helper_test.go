package spec_test

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"keelson.dev/keelson/spec"
)

func TestMain(m *testing.M) {
	// The command line is read later, and so can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// complete appends each required top-level key that the text lacks, so that its lines keep their numbers.
func complete(text string) string {
	for _, line := range []string{
		"apiVersion: keelson.dev/v1", "kind: Cluster", "name: test", "kubernetes: {version: 1.34.3}",
		"hosts: [{name: cp-1, address: 198.51.100.11, roles: [etcd, controlplane, worker]}]",
	} {
		if key, _, _ := strings.Cut(line, ":"); !strings.Contains("\n"+text, "\n"+key+":") {
			text = strings.TrimSuffix(text, "\n") + "\n" + line + "\n"
		}
	}
	return text
}

func parse(t testing.TB, text string) *spec.Cluster {
	t.Helper()
	cluster, err := spec.Parse("cluster.yaml", []byte(text))
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return cluster
}

func refuse(t testing.TB, text string) spec.Errors {
	t.Helper()
	cluster, err := spec.Parse("cluster.yaml", []byte(text))
	var problems spec.Errors
	if cluster != nil || !errors.As(err, &problems) || len(problems) == 0 {
		t.Fatalf("want a list of problems and no cluster, got %v", err)
	}
	return problems
}

func read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
