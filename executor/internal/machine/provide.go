package machine

import (
	"context"
	"fmt"
	"path"
	"strings"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/spec"
)

// PutBinary uploads a program. It needs no claim, so that hosts can be staged ahead of time.
func (h Host) PutBinary(ctx context.Context, binary component.Binary, file artifact.File) error {
	s := h.begin(claimedOrBlank, "install")
	s.call("install_binary", binary.Path(), file.SHA256)
	if err := h.send(ctx, s, file.Path); err != nil {
		return fmt.Errorf("upload %s: %w", binary.Name, err)
	}
	h.edit(func(host *facts.Host) { host.Binaries[binary.Path()] = true })
	return nil
}

// PruneBinaries deletes the releases of a project but these.
func (h Host) PruneBinaries(ctx context.Context, project string, keep ...spec.Version) error {
	args := []string{project}
	for _, version := range keep {
		args = append(args, version.String())
	}
	s := h.begin(claimed, "install")
	s.call("prune_binaries", args...)
	return h.do(ctx, s)
}

func (h Host) upload(ctx context.Context, file artifact.File, to string) error {
	s := h.begin(claimedOrBlank)
	s.call("receive", to, "644", file.SHA256)
	s.call("publish")
	if err := h.send(ctx, s, file.Path); err != nil {
		return fmt.Errorf("upload %s: %w", file.Name, err)
	}
	return nil
}

// PutImages uploads the archives that the host has neither imported nor been given.
func (h Host) PutImages(ctx context.Context, files []artifact.File) error {
	for _, file := range files {
		if have := h.Facts(); have.Images[file.SHA256] || have.Archives[file.SHA256] {
			continue
		}
		if err := h.upload(ctx, file, component.WorkDir+"/archives/"+file.SHA256); err != nil {
			return err
		}
		h.edit(func(host *facts.Host) { host.Archives[file.SHA256] = true })
	}
	return nil
}

func (h Host) notImported(files []artifact.File) (sums []string) {
	for _, file := range files {
		if !h.Facts().Images[file.SHA256] {
			sums = append(sums, file.SHA256)
		}
	}
	return sums
}

// PreloadImages does the slow part of ImportImages on a host whose containerd does not run yet.
func (h Host) PreloadImages(ctx context.Context, files []artifact.File) error {
	sums := h.notImported(files)
	if len(sums) == 0 {
		return nil
	}
	s := h.begin(claimedOrBlank, "images")
	s.call("preload_images", append([]string{
		component.ContainerdProgram(h.Facts(), "containerd"), h.dataDirs.Containerd,
	}, sums...)...)
	if err := h.do(ctx, s); err != nil {
		return fmt.Errorf("preload images: %w", err)
	}
	return nil
}

// ImportImages hands archives that PutImages has uploaded to containerd.
func (h Host) ImportImages(ctx context.Context, files []artifact.File) error {
	sums := h.notImported(files)
	if len(sums) == 0 {
		return nil
	}
	s := h.begin(claimed, "images")
	s.call("import_images", sums...)
	if err := h.do(ctx, s); err != nil {
		return fmt.Errorf("import images: %w", err)
	}
	h.edit(func(host *facts.Host) {
		for _, sum := range sums {
			host.Images[sum] = true
			delete(host.Archives, sum)
		}
	})
	return nil
}

// InstallPackages takes them from the files where it can, and otherwise from the host's package manager.
// It leaves the pins, which are met, as they are.
func (h Host) InstallPackages(ctx context.Context, names, pins []string, files []artifact.File, env []string) error {
	for _, file := range files {
		if err := h.upload(ctx, file, component.WorkDir+"/packages/"+file.SHA256+path.Ext(file.Name)); err != nil {
			return err
		}
	}
	s := h.begin(claimedOrBlank, "install", "rpm", "packages")
	s.set("pins", strings.Join(pins, " "))
	if len(env) > 0 {
		s.call("export", env...)
	}
	s.grace = packageGrace
	s.call("quietly install_packages", names...)
	return h.do(ctx, s)
}
