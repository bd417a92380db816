//go:build lab

package rook

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/template"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"keelson.dev/keelson/test/internal/lab"
)

//go:embed files
var files embed.FS

var objects = template.Must(template.New("").Funcs(template.FuncMap{
	"script":  script,
	"busybox": func() string { return lab.BusyboxImage },
}).ParseFS(files, "files/objects.yaml.tmpl"))

// script is a program for pods, which calls the controller.
func script(name string) (string, error) {
	call, callErr := files.ReadFile("files/call.sh")
	body, bodyErr := files.ReadFile("files/" + name + ".sh")
	return strings.ReplaceAll(string(call), "@SERVER@", serverAddress) + string(body), errors.Join(callErr, bodyErr)
}

type definition struct{ Group, Kind, Plural string }

type clusterValues struct {
	Options
	Namespaces             []string
	FSID, Image, User, Key string
}

type deploymentValues struct {
	Options
	Kind, ID, Node string
}

// create makes those objects of a template that do not exist.
func create[Values definition | clusterValues | deploymentValues](
	ctx context.Context, r *Rook, name string, values Values,
) error {
	var text bytes.Buffer
	if err := objects.ExecuteTemplate(&text, name, values); err != nil {
		return err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(&text); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("template %s: %w", name, err)
		}
		if object.Object == nil {
			continue
		}
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		_, err := r.dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, &object,
			metav1.CreateOptions{FieldValidation: "Strict"})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}
