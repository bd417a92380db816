package addon

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// plain removes what Windows editors add, so that it changes no digest.
func plain(text []byte) []byte {
	return bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
}

// parse reads YAML or JSON documents the way kubectl does.
func parse(text []byte) ([]Object, error) {
	var objects []Object
	decoder := kyaml.NewYAMLOrJSONDecoder(bytes.NewReader(plain(text)), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, syntaxError(err))
		}
		if len(document) == 0 || string(document) == "null" {
			continue
		}
		var content map[string]any
		if kjson.Unmarshal(document, &content) != nil {
			return nil, fmt.Errorf("document %d: %w", number, errNoObject)
		}
		found, err := flatten(content)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		objects = append(objects, found...)
	}
}

var errNoObject = errors.New("this is no Kubernetes object; it needs apiVersion, kind and metadata.name")

// syntaxPhrase matches the YAML scanner's messages, which are fixed text. The
// parser's other errors quote the input, which may be a Secret's.
var syntaxPhrase = regexp.MustCompile(`yaml: (line \d+: (?:could not find|did not find|found|mapping|block) [^\n]*)$`)

func syntaxError(err error) error {
	if match := syntaxPhrase.FindStringSubmatch(err.Error()); match != nil {
		return errors.New(match[1])
	}
	return errors.New("this is not valid YAML or JSON; check its brackets, and quote values that start with a symbol")
}

// flatten returns the object, or the items of a list.
func flatten(content map[string]any) ([]Object, error) {
	whole := unstructured.Unstructured{Object: content}
	items, hasItems := content["items"]
	if !hasItems || !strings.HasSuffix(whole.GetKind(), "List") {
		object, err := newObject(whole)
		return []Object{object}, err
	}
	list, isList := items.([]any)
	if !isList && items != nil {
		return nil, errors.New("items must be a list")
	}
	var objects []Object
	for i, item := range list {
		content, ok := item.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("item %d: %w", i+1, errNoObject)
		}
		// The items of a typed list, such as a ConfigMapList, may leave out their type.
		if content["kind"] == nil && content["apiVersion"] == nil {
			content["apiVersion"], content["kind"] = whole.GetAPIVersion(), strings.TrimSuffix(whole.GetKind(), "List")
		}
		found, err := flatten(content)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func newObject(content unstructured.Unstructured) (Object, error) {
	kind := content.GetKind()
	if kind == "" || content.GetAPIVersion() == "" {
		return Object{}, errNoObject
	}
	version, err := schema.ParseGroupVersion(content.GetAPIVersion())
	if err != nil || version.Version == "" {
		return Object{}, fmt.Errorf("the %s's apiVersion must be VERSION or GROUP/VERSION", kind)
	}
	if content.GetName() == "" {
		return Object{}, fmt.Errorf("the %s needs text as its metadata.name; quote a name that reads as a number or a truth value", kind)
	}
	namespace, _, _ := unstructured.NestedFieldNoCopy(content.Object, "metadata", "namespace")
	if _, isText := namespace.(string); !isText && namespace != nil {
		return Object{}, fmt.Errorf("%s %s needs text as its metadata.namespace; quote it", kind, content.GetName())
	}
	manifest, err := json.Marshal(content.Object)
	if err != nil {
		return Object{}, fmt.Errorf("%s %s holds a value that JSON cannot", kind, content.GetName())
	}
	digest := sha256.Sum256(manifest)
	return Object{
		ObjectID: identify(version.Group, kind, content.GetNamespace(), content.GetName()),
		Digest:   hex.EncodeToString(digest[:]),
		Manifest: manifest,
	}, nil
}
