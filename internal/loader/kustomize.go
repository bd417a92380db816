package loader

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/addon"
)

// remote matches all that kustomize would fetch with HTTP or git.
var remote = regexp.MustCompile(`(?i)://|^https?:|^git::|^github\.com[/:]|^[a-z][a-z0-9-]*@`)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// kustomize builds the kustomization in dir. The library has no switch that
// keeps it off the network, so it gets only files whose references were checked.
func kustomize(tree fs.FS, dir string) ([]addon.Sourced, error) {
	stage := stage{tree: tree, files: filesys.MakeFsInMemory(), visited: map[string]bool{}}
	name, err := stage.directory(dir)
	if err != nil {
		return nil, err
	}
	text, err := build(stage.files, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, stage.secrets.redact(err))
	}
	return parseFile(name, text)
}

func build(files filesys.FileSystem, dir string) (text []byte, err error) {
	// The library panics on some malformed patches, and a bad commit must not end the loop.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize failed: %v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	// The order is left to the kustomization, which always has one here.
	options.Reorder = krusty.ReorderOptionUnspecified
	built, err := krusty.MakeKustomizer(options).Run(files, path.Join("/", dir))
	if err != nil {
		return nil, err
	}
	return built.AsYaml()
}

// stage copies a kustomization, and all that it names, into memory.
type stage struct {
	tree    fs.FS
	files   filesys.FileSystem
	visited map[string]bool
	secrets secrets
}

// directory stages the kustomization in dir, and returns its file's name.
func (s *stage) directory(dir string) (string, error) {
	var names []string
	for _, base := range konfig.RecognizedKustomizationFileNames() {
		if _, err := fs.Stat(s.tree, path.Join(dir, base)); err == nil {
			names = append(names, path.Join(dir, base))
		}
	}
	if len(names) != 1 {
		return "", fmt.Errorf("%s has %d kustomization files; it needs one", dir, len(names))
	}
	name := names[0]
	if !s.visited[name] {
		s.visited[name] = true
		if err := s.kustomization(name); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	return name, nil
}

func (s *stage) kustomization(name string) error {
	text, err := fs.ReadFile(s.tree, name)
	if err != nil {
		return err
	}
	if _, err := yaml.YAMLToJSON(addon.Plain(text)); err != nil {
		return addon.SyntaxError(err)
	}
	var k types.Kustomization
	if err := k.Unmarshal(addon.Plain(text)); err != nil {
		return errors.New(s.secrets.redact(err))
	}
	modernize(&k)
	if k.SortOptions == nil {
		k.SortOptions = &types.SortOptions{Order: types.FIFOSortOrder}
	}
	if len(k.HelmCharts) > 0 || len(k.HelmChartInflationGenerator) > 0 || k.HelmGlobals != nil {
		return errHelm
	}
	// Kustomize keeps the schema in a global, where it would outlast this commit.
	if len(k.OpenAPI) > 0 {
		return errors.New("openapi is not supported; commit the output of `kustomize build` instead")
	}
	dir := path.Dir(name)
	for _, resource := range slices.Concat(k.Resources, k.Components) {
		if err := s.resource(dir, resource); err != nil {
			return err
		}
	}
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err := s.plugin(dir, plugin); err != nil {
			return err
		}
	}
	refs := references{Files: slices.Concat(k.Crds, k.Configurations), Replacements: k.Replacements}
	refs.Paths = k.PatchesStrategicMerge                   //nolint:staticcheck // Deprecated, and still read.
	patches := slices.Concat(k.Patches, k.PatchesJson6902) //nolint:staticcheck // Deprecated, and still read.
	for _, patch := range patches {
		refs.Files = append(refs.Files, patch.Path)
	}
	for _, generator := range k.ConfigMapGenerator {
		refs.Generators = append(refs.Generators, source{generator.KvPairSources, false})
	}
	for _, generator := range k.SecretGenerator {
		refs.Generators = append(refs.Generators, source{generator.KvPairSources, true})
	}
	if err := s.follow(dir, refs); err != nil {
		return err
	}
	if text, err = yaml.Marshal(k); err != nil {
		return err
	}
	return s.files.WriteFile("/"+name, text)
}

// modernize rewrites the deprecated fields that have exact equivalents, about
// which the library would warn on standard error at every pass.
func modernize(k *types.Kustomization) {
	k.FixKustomization()
	if labels := k.CommonLabels; len(labels) > 0 { //nolint:staticcheck // See above.
		k.Labels = append(k.Labels, types.Label{Pairs: labels, IncludeSelectors: true})
	}
	k.CommonLabels = nil //nolint:staticcheck // See above.
}

var errHelm = errors.New("it uses a Helm chart, and Keelson runs no helm; commit the output of `helm template` instead")

func (s *stage) resource(dir, relative string) error {
	name, info, err := locate(s.tree, dir, relative)
	if err != nil {
		return err
	}
	if info.IsDir() {
		_, err := s.directory(name)
		return err
	}
	text, err := s.file(dir, relative, addon.Plain)
	if err != nil {
		return err
	}
	// Our parser's errors name the file, and quote none of it.
	_, err = parseFile(name, text)
	if len(bytes.TrimSpace(text)) == 0 {
		// A file that was emptied by mistake would have its objects pruned.
		return fmt.Errorf("%s is empty; add a manifest, or take it out of the kustomization", name)
	}
	return err
}

// file stages one file, in the form that convert gives it.
func (s *stage) file(dir, relative string, convert func([]byte) []byte) ([]byte, error) {
	name, info, err := locate(s.tree, dir, relative)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; name a file there", name)
	}
	text, err := fs.ReadFile(s.tree, name)
	if err != nil {
		return nil, err
	}
	text = convert(text)
	s.secrets.addManifests(text)
	// A kustomization is staged only by directory, which checks it.
	if isKustomization(path.Base(name)) {
		return nil, fmt.Errorf("%s is a kustomization; name its directory", name)
	}
	return text, s.files.WriteFile("/"+name, text)
}
