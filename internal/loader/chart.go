package loader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/spec"
)

// chartPath returns where the tree has the add-on's chart, and "" for any other add-on.
func (a *addonReader) chartPath() (string, error) {
	name, info, err := locate(a.tree, a.dir, a.addon.Path)
	switch {
	case err != nil:
		return "", err
	case !info.IsDir() && path.Base(name) == "Chart.yaml":
		return path.Dir(name), nil
	case info.IsDir() && chart.IsDirectory(a.tree, name), !info.IsDir() && a.addon.Packed():
		return name, nil
	case a.addon.Namespace != "" || len(a.addon.Values) > 0:
		return "", fmt.Errorf("namespace and values are for charts, and %s is neither a .tgz nor a directory with "+
			"Chart.yaml; delete those keys, or correct the path", name)
	}
	return "", nil
}

// readChart reads the chart at name in the tree, or else the published one. Its objects come later, from
// renderCharts, since they depend on the other add-ons.
func (a *addonReader) readChart(name string) error {
	if len(a.addon.Name) > spec.MaxReleaseName {
		return fmt.Errorf("a Helm release's name has at most %d characters; set a shorter name", spec.MaxReleaseName)
	}
	a.byInputs = true
	r := &release{addonReader: a, chart: addon.Chart{Addon: a.addon.Name, Namespace: a.addon.ReleaseNamespace()}}
	a.input(":namespace", []byte(r.chart.Namespace))
	if err := r.readValues(); err != nil {
		return err
	}
	err := r.readArchive(name)
	if _, unavailable := errors.AsType[*chart.UnavailableError](err); unavailable {
		a.unseen(err.Error())
	} else if err != nil {
		return err
	}
	if name != "" && r.chart.Archive != nil {
		// The rendering reports a chart that does not load.
		if loaded, err := chart.Load(r.chart.Archive); err == nil {
			r.chart.Version = loaded.Metadata.Version
		}
	}
	a.content.Charts = append(a.content.Charts, r.chart)
	if r.chart.Archive != nil && !r.locked {
		a.releases = append(a.releases, r)
	}
	return nil
}

// Get gets a published chart, and notes its checksum, by which a pass sees that it has changed under its version.
func (a *addonReader) Get(ctx context.Context, published spec.Chart) ([]byte, error) {
	archive, err := a.charts.Get(ctx, published)
	download := addon.Download{Addon: a.addon.Name, Source: published.String(), Checksum: chart.Checksum(archive)}
	if err == nil && !slices.Contains(a.content.Downloads, download) {
		a.content.Downloads = append(a.content.Downloads, download)
	}
	return archive, err
}

// packChart makes an archive of the chart in a directory, whose files become the input of this name.
func (a *addonReader) packChart(dir, input string) ([]byte, error) {
	directory, err := chart.ReadDirectory(a.tree, dir)
	if err != nil {
		return nil, err
	}
	digest := directory.Digest()
	a.input(input, digest[:])
	return directory.Pack(a.ctx, a)
}

// release is an add-on that is a chart, on its way to being rendered.
type release struct {
	*addonReader
	chart  addon.Chart
	values chart.Values
	// confidential is set where a values file is encrypted, and locked where one could not be decrypted.
	confidential, locked bool

	// apis are those, beyond Kubernetes' own, that the last rendering was told of.
	apis []string
	// parsed has the objects of each text, since most texts are the same in every rendering.
	parsed map[string][]addon.Object
}

func (r *release) readArchive(name string) (err error) {
	if published := r.addon.Chart; published != nil {
		r.chart.Source = published.String()
		r.input(":chart", []byte(r.chart.Source))
		if r.chart.Archive, err = r.charts.Get(r.ctx, *published); err == nil {
			r.chart.Checksum = chart.Checksum(r.chart.Archive)
		}
		return err
	}
	if chart.IsDirectory(r.tree, name) {
		r.chart.Archive, err = r.packChart(name, ":chart")
		return err
	}
	if r.chart.Archive, err = fs.ReadFile(r.tree, name); err != nil {
		return err
	}
	r.input(":chart", r.chart.Archive)
	if _, err := chart.Load(r.chart.Archive); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (r *release) readValues() error {
	r.values = chart.Values{}
	plain := chart.Values{}
	for i, source := range r.addon.Values {
		r.input(fmt.Sprint(":values ", i), append([]byte(source.File), source.Inline...))
		sealed := r.chart.Sealed
		text, err := r.valuesText(source)
		if err != nil {
			return err
		}
		values, err := chart.ParseValues(text)
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(source.File, "values"), err)
		}
		r.values = r.values.With(values)
		if r.chart.Sealed == sealed {
			plain = plain.With(values)
		}
	}
	var err error
	if r.chart.Sealed != "" {
		r.chart.Plain, err = json.Marshal(plain)
	}
	if r.locked || err != nil {
		// Stand-ins must never be installed.
		return err
	}
	r.chart.Confidential = r.confidential
	r.chart.Values, err = json.Marshal(r.values)
	return err
}

func (r *release) valuesText(source spec.Values) ([]byte, error) {
	if source.Inline != nil {
		return source.Inline, nil
	}
	name, info, err := locate(r.tree, r.dir, source.File)
	if err != nil && strings.Contains(source.File, "=") {
		// What follows was meant as a value, and may be a secret.
		key, _, _ := strings.Cut(source.File, "=")
		return nil, fmt.Errorf("values has %s=…, which is no file; write a map such as {image: {tag: v1}}", key)
	}
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s is a directory; name each values file", name)
	}
	read, err := r.file(name)
	r.locked = r.locked || read.locked
	if r.encrypted[name] != nil {
		r.confidential = true
		r.chart.Sealed = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, r.chart.Sealed, r.inputs[name])))
	}
	return read.text, err
}
