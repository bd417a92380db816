package addon

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

// remote matches all that kustomize would fetch with HTTP or git.
var remote = regexp.MustCompile(`(?i)://|^https?:|^git::|^github\.com[/:]|^[a-z][a-z0-9-]*@`)

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// kustomize builds the kustomization in dir. The library has no switch that
// keeps it off the network, so it gets only files whose references were checked.
func kustomize(tree fs.FS, dir string) ([]sourced, error) {
	stage := stage{tree: tree, files: filesys.MakeFsInMemory(), visited: map[string]bool{}}
	name, err := stage.folder(dir)
	if err != nil {
		return nil, err
	}
	text, err := build(stage.files, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", name, stage.secrets.conceal(err))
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

// folder stages the kustomization in dir, and returns its file's name.
func (s *stage) folder(dir string) (string, error) {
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
	if _, err := yaml.YAMLToJSON(plain(text)); err != nil {
		return syntaxError(err)
	}
	var k types.Kustomization
	if err := k.Unmarshal(plain(text)); err != nil {
		return errors.New(s.secrets.conceal(err))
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
	refs := references{Files: slices.Concat(k.Crds, k.Configurations), Paths: k.PatchesStrategicMerge, Replacements: k.Replacements}
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Deprecated, and still read.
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
		_, err := s.folder(name)
		return err
	}
	text, err := s.file(dir, relative)
	if err != nil {
		return err
	}
	// Our parser's errors name the file, and quote none of it.
	_, err = parseFile(name, text)
	return err
}

func (s *stage) file(dir, relative string) ([]byte, error) {
	name, info, err := locate(s.tree, dir, relative)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file there", name)
	}
	text, err := fs.ReadFile(s.tree, name)
	if err != nil {
		return nil, err
	}
	s.secrets.addManifests(text)
	// A kustomization is staged only by folder, which checks it.
	if isKustomization(path.Base(name)) {
		return nil, fmt.Errorf("%s is a kustomization; name its folder", name)
	}
	return text, s.files.WriteFile("/"+name, text)
}

// references are the places where a kustomization or a plugin names files.
type references struct {
	Files        []string
	Paths        []types.PatchStrategicMerge
	Replacements []types.ReplacementField
	Generators   []source
}

type source struct {
	types.KvPairSources
	secret bool
}

func (s *stage) follow(dir string, refs references) error {
	files := refs.Files
	for _, patch := range refs.Paths {
		if _, inline := inlineResources(string(patch)); !inline {
			files = append(files, string(patch))
		}
	}
	for _, replacement := range refs.Replacements {
		files = append(files, replacement.Path)
	}
	for _, file := range files {
		if file == "" {
			continue
		}
		if strings.Contains(file, "\n") {
			return errors.New("an inline patch is not a valid manifest; check its syntax, kind and name")
		}
		if _, err := s.file(dir, file); err != nil {
			return err
		}
	}
	for _, generator := range refs.Generators {
		if err := s.generator(dir, generator); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) generator(dir string, generator source) error {
	files := append(slices.Clone(generator.EnvSources), generator.EnvSource)
	for _, keyed := range generator.FileSources {
		if _, file, hasKey := strings.Cut(keyed, "="); hasKey {
			keyed = file
		}
		files = append(files, keyed)
	}
	values := slices.Clone(generator.LiteralSources)
	if slices.ContainsFunc(values, func(literal string) bool { return strings.Index(literal, "=") < 1 }) {
		return errors.New("a generator's literal must be KEY=VALUE")
	}
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return file == "" }) {
		text, err := s.file(dir, file)
		if err != nil {
			return err
		}
		values = append(values, string(text))
	}
	if generator.secret {
		s.secrets.add(values...)
	}
	return nil
}

// inlineResources makes kustomize's own test of whether an entry is a manifest rather than a path.
func inlineResources(entry string) (resmap.ResMap, bool) {
	factory := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory())
	resources, err := factory.NewResMapFromBytes([]byte(entry))
	return resources, err == nil
}

// plugin stages the configuration of generators or transformers that are built
// into kustomize. It takes no folder: what one builds could not be checked first.
func (s *stage) plugin(dir, entry string) error {
	configs, inline := inlineResources(entry)
	if !inline && !strings.Contains(entry, "\n") {
		text, err := s.file(dir, entry)
		if err != nil {
			return err
		}
		configs, inline = inlineResources(string(text))
	}
	if !inline {
		return errors.New("a generator, transformer or validator is not a valid manifest; check its syntax, kind and name")
	}
	for _, config := range configs.Resources() {
		if config.GetApiVersion() != konfig.BuiltinPluginApiVersion {
			return fmt.Errorf("%s is an external plugin, and Keelson runs none; commit the output of `kustomize build` instead", config.GetKind())
		}
		if config.GetKind() == "HelmChartInflationGenerator" {
			return errHelm
		}
		var fields struct {
			types.KvPairSources
			Path, TargetFilePath string
			Paths                []types.PatchStrategicMerge
			Replacements         []types.ReplacementField
		}
		text, err := config.AsYAML()
		if err != nil || yaml.Unmarshal(text, &fields) != nil {
			return fmt.Errorf("%s %s has a field of the wrong type", config.GetKind(), config.GetName())
		}
		err = s.follow(dir, references{
			Files: []string{fields.Path, fields.TargetFilePath}, Paths: fields.Paths, Replacements: fields.Replacements,
			Generators: []source{{fields.KvPairSources, config.GetKind() == "SecretGenerator"}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
