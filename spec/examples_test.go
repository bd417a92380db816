package spec_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"keelson.dev/keelson/spec"
)

const referencePage = "../docs/cluster-file.md"

func TestExamplesAreValidAndWhole(t *testing.T) {
	names, err := filepath.Glob("../examples/*/cluster.yaml")
	if err != nil || len(names) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, name := range names {
		t.Run(filepath.Base(filepath.Dir(name)), func(t *testing.T) {
			cluster := parse(t, read(t, name))
			same(t, nil, cluster.Warnings())
			survivesJSON(t, cluster)
			paths := cluster.Files()
			for _, addon := range cluster.Addons {
				paths = append(paths, addon.Path)
			}
			for _, path := range paths {
				if _, err := os.Stat(filepath.Join(filepath.Dir(name), path)); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestTheReferencesSamplesAreValid(t *testing.T) {
	samples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, referencePage), -1)
	if len(samples) == 0 {
		t.Fatal("the page has no sample")
	}
	for _, sample := range samples {
		parse(t, complete(sample[1]))
	}
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	page := read(t, referencePage)
	var visit func(reflect.Type)
	visit = func(shape reflect.Type) {
		switch shape.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(shape.Elem())
		case reflect.Struct:
			for field := range shape.Fields() {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if key == "" {
					continue
				}
				if !regexp.MustCompile("[`.]" + key + "[`.]").MatchString(page) {
					t.Errorf("%s does not describe the key %s of %s", referencePage, key, shape.Name())
				}
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[spec.Cluster]())
}
