package loader

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/internal/loader/internal/kustomizer"
	"keelson.dev/keelson/spec"
)

// helmCharts renders a kustomization's charts, which kustomize would do by running helm, and lists them as resources.
func (s *stage) helmCharts(dir string, k *types.Kustomization, above string) error {
	home := types.HelmDefaultHome
	if k.HelmGlobals != nil {
		home = cmp.Or(k.HelmGlobals.ChartHome, home)
	}
	for _, entry := range k.HelmCharts {
		if entry.Name == "" {
			return errors.New("an entry of helmCharts has no name; give it the chart's")
		}
		if entry.Namespace == "" && k.Namespace == "" {
			s.inherited++
		}
		entry.Namespace = cmp.Or(entry.Namespace, k.Namespace, above)
		name, err := s.helmChart(dir, home, entry)
		if err != nil {
			return fmt.Errorf("the chart %s: %w", entry.Name, err)
		}
		if name != "" {
			k.Resources = append(k.Resources, name)
		}
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
	return nil
}

// helmChart stages a chart's objects, and returns their file's name. It returns none for a chart that is unseen.
func (s *stage) helmChart(dir, home string, entry types.HelmChart) (string, error) {
	s.byInputs = true
	given, err := s.helmValueFiles(dir, entry)
	if err != nil {
		return "", err
	}
	archive, err := s.helmArchive(dir, home, entry)
	if _, unavailable := errors.AsType[*chart.UnavailableError](err); unavailable {
		s.unseen(err.Error())
	} else if err != nil {
		return "", err
	}
	if archive == nil || given.locked {
		s.lacking, s.fragile, s.blind = true, true, true
		return "", nil
	}
	options, err := s.helmOptions(entry)
	if err != nil {
		return "", err
	}
	options.Confidential = given.encrypted
	if options.Values, err = given.merged(entry, archive); err != nil {
		return "", err
	}
	first, err := s.helmTemplate(archive, entry, options)
	if err != nil {
		return "", err
	}
	options.Now = anotherTime()
	second, err := s.helmTemplate(archive, entry, options)
	if err != nil {
		return "", err
	}
	name := s.spareName("chart")
	s.files.Add(path.Join(dir, name), first)
	s.inputTexts = append(s.inputTexts, first)
	if !slices.Equal(first, second) {
		put(&s.renderedAgain, path.Join(dir, name), second)
		values, err := json.Marshal(options.Values)
		if err != nil {
			return "", err
		}
		s.chartDigests = append(s.chartDigests, fmt.Sprintf("%s %x", chart.Checksum(archive), sha256.Sum256(values)))
	}
	return name, nil
}

// helmArchive prefers a chart in the commit, where kustomize would have put a download.
func (s *stage) helmArchive(dir, home string, entry types.HelmChart) ([]byte, error) {
	if path.IsAbs(home) {
		return nil, errors.New("chartHome is not a relative path inside the repository")
	}
	if entry.Repo != "" && entry.Version != "" {
		home = path.Join(home, entry.Name+"-"+entry.Version)
	}
	name := path.Join(dir, home, entry.Name)
	if chart.IsDirectory(s.tree, name) {
		return s.packChart(name, name)
	}
	if entry.Repo == "" {
		return nil, fmt.Errorf("%s has no Chart.yaml; commit the chart there, or give its repo and version", name)
	}
	published := spec.Chart{Repository: entry.Repo, Name: entry.Name, Version: entry.Version}
	if problems := published.Problems(); len(problems) > 0 {
		return nil, fmt.Errorf("%s: %s; %s", problems[0].Key, problems[0].Message, problems[0].Remedy)
	}
	return s.Get(s.ctx, published)
}

func (s *stage) helmOptions(entry types.HelmChart) (options chart.RenderOptions, err error) {
	if strings.Contains(entry.NameTemplate, "{{") {
		return options, errors.New("a nameTemplate may give another name at each pass; set releaseName instead")
	}
	options = chart.RenderOptions{
		// The last is what `helm template` takes.
		Release:   cmp.Or(entry.ReleaseName, entry.NameTemplate, "release-name"),
		Namespace: cmp.Or(entry.Namespace, "default"),

		Kubernetes:  s.cluster.Kubernetes.Version,
		APIVersions: entry.ApiVersions,
	}
	if entry.KubeVersion != "" {
		given, err := version.ParseGeneric(entry.KubeVersion)
		if err != nil {
			return options, errors.New("its kubeVersion is not a version; leave it out to take the cluster file's")
		}
		options.Kubernetes = spec.Version{
			Major: int(given.Major()), Minor: int(given.Minor()), Patch: int(given.Patch()),
		}
	}
	return options, nil
}

// helmTemplate leaves out the chart's tests, which only `helm test` runs.
func (s *stage) helmTemplate(archive []byte, entry types.HelmChart, options chart.RenderOptions) ([]byte, error) {
	rendered, err := chart.Render(s.ctx, archive, options)
	if err != nil {
		return nil, err
	}
	if !entry.IncludeCRDs {
		rendered.CRDs = nil
	}
	if entry.SkipHooks {
		rendered.Hooks = nil
	}
	var texts []string
	for _, document := range slices.Concat(rendered.CRDs, rendered.Manifests, rendered.Hooks) {
		objects, err := kustomizer.Resources([]byte(document.Text + "\n"))
		if err != nil {
			return nil, fmt.Errorf("%s, as it is rendered, gives no valid Kubernetes object", document.File)
		}
		for _, object := range objects {
			if strings.HasPrefix(object.GetAnnotations()["helm.sh/hook"], "test") {
				continue
			}
			// Kustomize's namespace passes by what is so marked. An object that names none must still get it.
			if object.GetNamespace() != "" {
				err = object.PipeE(yaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true"))
			}
			text, failure := object.AsYAML()
			if err != nil || failure != nil {
				return nil, fmt.Errorf("%s, as it is rendered, has a key twice or malformed metadata", document.File)
			}
			texts = append(texts, string(text))
		}
	}
	return []byte(strings.Join(texts, "---\n")), nil
}
