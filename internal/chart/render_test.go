package chart_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/internal/chart/charttest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func release(values chart.Values) chart.RenderOptions {
	return chart.RenderOptions{
		Release: "site", Namespace: "web", Values: values, Kubernetes: spec.Version{Major: 1, Minor: 32, Patch: 3},
	}
}

func evaluate(t *testing.T, expression string, options chart.RenderOptions) string {
	t.Helper()
	archive := charttest.Pack(t, "web", "1.0.0", charttest.Files{"templates/a.yaml": "a: x{{ " + expression + " }}"})
	rendered, err := chart.Render(t.Context(), archive, options)
	expect.OK(t, err)
	return strings.TrimSpace(strings.TrimPrefix(rendered.Manifests[0].Text, "a: x"))
}

func TestTemplatesSeeTheClusterFilesKubernetes(t *testing.T) {
	options := release(nil)
	options.APIVersions = []string{"example.com/v1"}
	const has = ".Capabilities.APIVersions.Has "
	for expression, want := range map[string]string{
		".Release.Name":                          "site",
		".Release.Namespace":                     "web",
		".Capabilities.KubeVersion.Version":      "v1.32.3",
		has + `"v1"`:                             "true",
		has + `"policy/v1/PodDisruptionBudget"`:  "true",
		has + `"apiregistration.k8s.io/v1"`:      "true",
		has + `"example.com/v1"`:                 "true",
		has + `"policy/v1beta1"`:                 "false",
		has + `"resource.k8s.io/v1"`:             "false",
		has + `"networking.k8s.io/v1/IPAddress"`: "false",
		`getHostByName "localhost"`:              "",
		`lookup "v1" "Secret" "web" "a" | len`:   "0",
	} {
		if got := evaluate(t, expression, options); got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
	options.EveryAPI = true
	expect.Same(t, "true", evaluate(t, has+`"other.example.com/v1"`, options))
	expect.Same(t, "32", evaluate(t, ".Capabilities.KubeVersion.Minor", options))
}

func TestHooksAndDefinitionsStandApart(t *testing.T) {
	rendered, err := chart.Render(t.Context(), charttest.Pack(t, "web", "1.0.0", charttest.Files{
		"crds/a.yaml":         "kind: '{{ no template }}'",
		"templates/a.yaml":    "kind: ConfigMap",
		"templates/hook.yaml": "metadata: {annotations: {helm.sh/hook: pre-delete}}",
		"templates/NOTES.txt": "Thanks: [",
	}), release(nil))
	expect.OK(t, err)
	var files []string
	for _, part := range [][]chart.Document{rendered.CRDs, rendered.Manifests, rendered.Hooks} {
		expect.Same(t, 1, len(part))
		files = append(files, part[0].File)
	}
	expect.Same(t, []string{"web/crds/a.yaml", "web/templates/a.yaml", "web/templates/hook.yaml"}, files)
}

func TestASchemaReachesNeitherNetworkNorDisk(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the schema was followed")
	}))
	defer server.Close()
	refusing := filepath.Join(t.TempDir(), "schema.json")
	expect.OK(t, os.WriteFile(refusing, []byte("false"), 0o600))
	schema := strings.NewReplacer("URL", server.URL, "FILE", refusing).Replace(`{
		"$schema": "URL/meta", "$id": "URL/base", "$defs": {"count": {"type": "integer"}},
		"properties": {"a": {"$ref": "URL/a"}, "b": {"allOf": [{"$ref": "relative"}]}, "c": {"$ref": "file://FILE"},
			"count": {"$ref": "#/$defs/count"}}}`)
	archive := charttest.Pack(t, "web", "1.0.0", charttest.Files{
		"values.schema.json": schema, "charts/db/values.schema.json": schema, "charts/db/Chart.yaml": about("db"),
	})
	_, err := chart.Render(t.Context(), archive, release(chart.Values{"a": 1, "b": 1, "c": 1, "count": 1}))
	expect.OK(t, err)
	_, err = chart.Render(t.Context(), archive, release(chart.Values{"count": "many"}))
	expect.Error(t, err, "/count")
}

func TestRenderErrorsSayWhereAndQuoteNoSecret(t *testing.T) {
	const template = "templates/a.yaml"
	for _, test := range []struct {
		files        charttest.Files
		confidential bool
		want         string
	}{
		{charttest.Files{template: `{{ required "set a host" .Values.host }}`}, false, "a.yaml:1:3): set a host"},
		{charttest.Files{template: `{{ required "set a host" .Values.host }}`}, true, "set a host"},
		{charttest.Files{template: `{{ fail (print "bad " .Values.password) }}`}, false, "bad ***"},
		{charttest.Files{template: `{{ fail (b64enc .Values.password) }}`}, true, "fails in web/templates/a.yaml:1"},
		{charttest.Files{template: "a: *{{ .Values.password }}"}, false, "web/templates/a.yaml: this is not valid"},
		{charttest.Files{template: "{{ nosuch }}"}, false, `"nosuch" not defined`},
		{charttest.Files{"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`}, false, "pattern"},
		{charttest.Files{"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`}, true, "/password"},
		{charttest.Files{"Chart.yaml": about("web") + "type: library"}, false, "library chart"},
		{charttest.Files{"Chart.yaml": about("web") + "kubeVersion: '>=1.40'"}, false, "needs Kubernetes >=1.40"},
	} {
		options := release(chart.Values{"password": "hunter2"})
		options.Confidential = test.confidential
		_, err := chart.Render(t.Context(), charttest.Pack(t, "web", "1.0.0", test.files), options)
		expect.Error(t, err, test.want)
		if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "aHVudGVy") {
			t.Errorf("the secret shows in: %v", err)
		}
	}
}

func TestRenderErrorsQuoteNoEscapedSecret(t *testing.T) {
	for _, files := range []charttest.Files{
		{"templates/a.yaml": `{{ fail (quote .Values.password) }}`},
		{"values.schema.json": `{"properties": {"password": {"pattern": "^x"}}}`},
	} {
		for _, password := range []string{`it's"hunter2\`, "hunter2\nhunter3\n"} {
			options := release(chart.Values{"password": password})
			_, err := chart.Render(t.Context(), charttest.Pack(t, "web", "1.0.0", files), options)
			if err == nil || strings.Contains(err.Error(), "hunter") {
				t.Errorf("%q gives: %v", password, err)
			}
		}
	}
}

func TestValuesAreReadAsPeopleSaveThem(t *testing.T) {
	want := chart.Values{"a": map[string]any{"b": 1.0, "c": true}}
	for _, text := range []string{
		"a: {b: 1, c: yes}", `{"a": {"b": 1, "c": true}}`, "\ufeffa:\r\n  b: 1\r\n---\r\na: {c: true}\r\n---\r\n",
	} {
		expect.Same(t, want, expect.Must(chart.ParseValues([]byte(text))))
	}
	expect.Same(t, chart.Values{}, expect.Must(chart.ParseValues([]byte("# nothing yet"))))
	for text, words := range map[string]string{"- a": "must be a map", "a:b": "must be a map", "a: 'x\n": "line"} {
		_, err := chart.ParseValues([]byte(text))
		expect.Error(t, err, words)
	}
}
