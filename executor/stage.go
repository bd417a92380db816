package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/internal/artifact"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/op"
	"keelson.dev/keelson/internal/preflight"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
)

const parallelDownloads = 4

func refOf(binary component.Binary, arch string) artifact.Ref {
	return artifact.Ref{Project: artifact.Project(binary.Project), Version: binary.Version, Arch: arch, Name: binary.Name}
}

// fetch gets and verifies all that hosts will be given, before any of them is touched.
func (t *task) fetch(ctx context.Context, o *op.Fetch) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDownloads)
	arches := map[string]bool{}
	for _, binary := range o.Binaries {
		group.Go(func() error {
			_, err := t.artifacts.Binary(ctx, refOf(binary.Binary, binary.Arch))
			return err
		})
		if !arches[binary.Arch] {
			arches[binary.Arch] = true
			group.Go(func() error {
				_, err := t.artifacts.Images(ctx, binary.Arch)
				return err
			})
		}
	}
	return group.Wait()
}

func (t *task) putBinaries(ctx context.Context, binaries []component.Binary) error {
	for _, binary := range binaries {
		have := t.host.Facts()
		if have.Binaries[binary.Path()] {
			continue
		}
		file, err := t.artifacts.Binary(ctx, refOf(binary, have.System.Arch))
		if err != nil {
			return err
		}
		t.report("uploading " + binary.Name)
		if err := t.host.PutBinary(ctx, binary, file); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) claim(ctx context.Context) error {
	if t.host.Facts().Marker != nil {
		// An earlier step may have cleaned the machine, also of this very name.
		if err := t.reprobe(ctx); err != nil {
			return err
		}
	}
	if err := t.checkPaths(ctx); err != nil {
		return err
	}
	return within(ctx, startLimit, func(ctx context.Context) error { return t.converge(ctx, []component.Name{component.Identity}, nil) })
}

func (t *task) prepare(ctx context.Context, o *op.Prepare) error {
	runtime := slices.DeleteFunc(component.Runtime(), func(name component.Name) bool { return !slices.Contains(o.Components, name) })
	return t.stage(ctx, o.Components, runtime)
}

// stage brings packages, the components' binaries and images, and starts the given components on the way.
func (t *task) stage(ctx context.Context, names, start []component.Name) error {
	if err := t.installPackages(ctx); err != nil {
		return err
	}
	for _, name := range names {
		want, err := t.render(name)
		if err == nil {
			err = t.putBinaries(ctx, want.Binaries)
		}
		if err != nil {
			return err
		}
	}
	if err := t.converge(ctx, start, nil); err != nil || !spec.IsNode(t.Machine.Roles) {
		return err
	}
	have := t.host.Facts()
	images, err := t.artifacts.Images(ctx, have.System.Arch)
	if err == nil {
		err = t.host.PutImages(ctx, images)
	}
	if err != nil {
		return err
	}
	// A host that is staged ahead of time has no runtime of ours yet.
	if _, runtime := have.Stamps[string(component.Containerd)]; !runtime && step.Is[*op.Stage](t.Step) {
		t.preload(ctx, images)
		return nil
	}
	return t.host.ImportImages(ctx, images)
}

// preload only saves time: the join imports whatever it finds missing. A hook may yet mount containerd's disk.
func (t *task) preload(ctx context.Context, images []artifact.File) {
	if preflight.Hooked(t.Layout.Spec, t.Machine.Roles) {
		return
	}
	if err := t.host.PreloadImages(ctx, images); err != nil {
		t.report("the images are left for the join to import: " + err.Error())
	}
}

func (t *task) installPackages(ctx context.Context) error {
	have := t.host.Facts()
	missing := component.MissingPackages(t.Layout.Spec, t.Machine.Roles, have)
	if len(missing) == 0 {
		return nil
	}
	names := strings.Join(missing, ", ")
	if have.System.Family == "" {
		return errors.New("the host lacks " + names + ", and Keelson knows only the package managers of Debian and RHEL; install them yourself")
	}
	t.report("installing " + names)
	files, err := t.artifacts.Packages(ctx, string(have.System.Family), have.System.Arch)
	if err == nil {
		err = t.host.InstallPackages(ctx, missing, files, t.Layout.ProxyVariables())
	}
	if err == nil {
		err = t.reprobe(ctx)
	}
	if err != nil {
		return err
	}
	if missing = component.MissingPackages(t.Layout.Spec, t.Machine.Roles, t.host.Facts()); len(missing) > 0 {
		return fmt.Errorf("the package manager reported success, and the host still lacks %s; check the names", strings.Join(missing, ", "))
	}
	return nil
}
