package reconcile

import (
	"context"
	"maps"
	"slices"

	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/internal/loader"
	"keelson.dev/keelson/spec"
)

// Validation is a sound cluster file, and what could not be checked of the things that it names.
type Validation struct {
	Cluster    *spec.Cluster
	NotChecked []NotChecked
}

// NotChecked is an add-on or a file that could not be read, for want of a key or a chart.
type NotChecked struct {
	Addon  string `json:"addon,omitempty"`
	File   string `json:"file,omitempty"`
	Reason string `json:"reason"`
}

// Validate checks a cluster file with the files and add-ons that it names. It uses no network, and of the options,
// only Artifacts and AgeIdentities.
func Validate(ctx context.Context, file string, options Options) (Validation, error) {
	offline := loader.Loader{Identities: options.AgeIdentities, Charts: &chart.Store{Artifacts: options.Artifacts}}
	loaded, err := loadFile(ctx, offline, file)
	if err != nil {
		return Validation{}, err
	}
	result := Validation{Cluster: loaded.Spec, NotChecked: []NotChecked{}}
	for _, name := range slices.Sorted(maps.Keys(loaded.Locked)) {
		result.NotChecked = append(result.NotChecked, NotChecked{File: name, Reason: loaded.Locked[name]})
	}
	for _, unseen := range loaded.Unseen {
		result.NotChecked = append(result.NotChecked, NotChecked{Addon: unseen.Addon, Reason: unseen.Reason})
	}
	return result, nil
}
