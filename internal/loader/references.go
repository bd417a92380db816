package loader

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"keelson.dev/keelson/internal/addon"
)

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
		if _, err := s.file(dir, file, addon.Plain); err != nil {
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
		// These are data, and keep every byte.
		text, err := s.file(dir, file, bytes.Clone)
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
// into kustomize. It takes no directory: what one builds could not be checked first.
func (s *stage) plugin(dir, entry string) error {
	configs, inline := inlineResources(entry)
	if !inline && !strings.Contains(entry, "\n") {
		text, err := s.file(dir, entry, addon.Plain)
		if err != nil {
			return err
		}
		configs, inline = inlineResources(string(text))
	}
	if !inline {
		return errors.New(
			"a generator, transformer or validator is not a valid manifest; check its syntax, kind and name")
	}
	for _, config := range configs.Resources() {
		if config.GetApiVersion() != konfig.BuiltinPluginApiVersion {
			return fmt.Errorf("%s is an external plugin, and Keelson runs none; commit the output of `kustomize "+
				"build` instead", config.GetKind())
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
