package clusters

import (
	"context"
	"fmt"
	"slices"

	"keelson.dev/keelson/internal/git"
	"keelson.dev/keelson/internal/loader"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/spec"
)

// File is a cluster's file. Spec is nil if it is invalid, which is for its own plan to say.
type File struct {
	Cluster
	Spec *spec.Cluster
}

// Findings are what only the other files show of one.
type Findings struct {
	// After is why a pass would find its `after` invalid.
	After    error
	Warnings []string
	// MovedFrom is its path in the base, if that is another.
	MovedFrom string
}

// Compare holds each file against the others.
func Compare(files []File) map[Cluster]Findings {
	var all order
	for _, file := range files {
		all = append(all, declared{Cluster: file.Cluster})
		if file.Spec != nil {
			all[len(all)-1] = declared{file.Cluster, file.Spec.Name, file.Spec.After}
		}
	}
	findings := map[Cluster]Findings{}
	for _, file := range files {
		var found Findings
		if file.Spec != nil && file.Spec.After != "" {
			_, found.After = all.before(file.Name, file.Spec.After)
		}
		for _, other := range files {
			if host, shared := file.sharesWith(other); shared && other != file {
				found.Warnings = append(found.Warnings, fmt.Sprintf("%s is also a host in %s, and a machine can be "+
					"in only one cluster; if this file is a copy, give it hosts of its own", host.Address, other.Path))
			}
		}
		findings[file.Cluster] = found
	}
	return findings
}

func (f File) sharesWith(other File) (spec.Host, bool) {
	if f.Spec == nil || other.Spec == nil {
		return spec.Host{}, false
	}
	return reconcile.SharedHost(f.Spec, other.Spec)
}

// Review compares the files of the followed commit. With a base, it also gives the clusters whose files are deleted.
func (s *Set) Review(ctx context.Context, base string) (_ map[Cluster]Findings, deleted []Cluster, err error) {
	head, err := s.source.Head(ctx)
	if err != nil {
		return nil, nil, err
	}
	files := s.filesAt(head)
	findings := Compare(files)
	if base == "" {
		return findings, nil, nil
	}
	commit, err := s.source.ResolveBase(ctx, base)
	if err != nil {
		return nil, nil, fmt.Errorf("find the base: %w", err)
	}
	before := s.filesAt(commit)
	for _, old := range before {
		if _, stays := findings[old.Cluster]; stays {
			continue
		}
		i := slices.IndexFunc(files, func(file File) bool {
			_, shared := file.sharesWith(old)
			return shared && file.Spec.Name == old.Spec.Name &&
				!slices.ContainsFunc(before, func(was File) bool { return was.Cluster == file.Cluster })
		})
		if i < 0 {
			deleted = append(deleted, old.Cluster)
			continue
		}
		found := findings[files[i].Cluster]
		found.MovedFrom, found.Warnings = old.Path, append(found.Warnings, moved(old.Cluster, "STATE/"+files[i].Name))
		findings[files[i].Cluster] = found
	}
	return findings, deleted, nil
}

// filesAt leaves what cannot be read to the list of clusters and to their plans, which report it.
func (s *Set) filesAt(commit *git.Commit) (files []File) {
	found, _ := s.at(commit)
	for _, cluster := range found {
		file, source := File{Cluster: cluster}, loader.ClusterFile{Tree: commit.FS(), Name: cluster.Path}
		text, _ := source.Text()
		if parsed, err := source.Source().Parse(text); err == nil {
			file.Spec = parsed.Given.WithDefaults()
		}
		files = append(files, file)
	}
	return files
}
