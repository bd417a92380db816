package loader

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"keelson.dev/keelson/internal/addon"
	"keelson.dev/keelson/internal/chart"
	"keelson.dev/keelson/state"
)

// maxRenderRounds is for charts whose definitions come and go with each other's.
const maxRenderRounds = 5

// renderCharts gives each chart its objects, or its error. A chart may ask which APIs the cluster has, and other
// charts may bring those, so each is rendered again until it has seen them all.
func (c *commitReader) renderCharts(readers []*addonReader) {
	if len(c.releases) == 0 {
		return
	}
	defined := definitions{}
	for _, a := range readers {
		defined.set(a.addon.Name, a.found)
	}
	for round, changed := 0, true; changed && round < maxRenderRounds; round++ {
		changed = false
		for _, r := range c.releases {
			apis := defined.apisFor(r.addon.Name)
			if round > 0 && slices.Equal(apis, r.apis) {
				continue
			}
			changed = true
			r.apis = apis
			r.found, r.err = r.render(r.renderOptions())
			defined.set(r.addon.Name, r.found)
		}
	}
	namespaced, incomplete := defined.scopes(), len(c.content.Unseen) > 0
	for _, r := range c.releases {
		if r.err != nil {
			r.found, r.err = nil, r.explain(r.err, incomplete)
			continue
		}
		r.found, r.err = r.finish(r.found, namespaced)
	}
	dropSharedDefinitions(readers, c.releases)
}

func (r *release) renderOptions() chart.RenderOptions {
	return chart.RenderOptions{
		Release: r.addon.Name, Namespace: r.chart.Namespace, Values: r.values, Confidential: r.confidential,
		Kubernetes: r.cluster.Kubernetes.Version, APIVersions: r.apis,
	}
}

// render returns the objects of crds/ and of the templates, without hooks. Where the templates fail, it still
// returns the former, whose APIs may be what they lack.
func (r *release) render(options chart.RenderOptions) ([]addon.Sourced, error) {
	rendered, failure := chart.Render(r.ctx, r.chart.Archive, options)
	var found []addon.Sourced
	for i, document := range slices.Concat(rendered.CRDs, rendered.Manifests) {
		objects, err := r.parse(document.Text)
		if err != nil && r.confidential {
			err = errors.New("it gives no valid Kubernetes object")
		}
		if err != nil {
			return nil, fmt.Errorf("%s, as it is rendered: %w", document.File, err)
		}
		for _, object := range objects {
			// Helm never deletes what crds/ holds.
			object.Keep = i < len(rendered.CRDs)
			found = append(found, addon.Sourced{Object: object, File: document.File})
		}
	}
	return found, failure
}

func (r *release) parse(text string) ([]addon.Object, error) {
	if objects, known := r.parsed[text]; known {
		return objects, nil
	}
	objects, err := addon.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	if r.parsed == nil {
		r.parsed = map[string][]addon.Object{}
	}
	r.parsed[text] = objects
	return objects, nil
}

// explain looks whether a chart fails only for want of an API. That is no error while some add-on, which may bring
// the API, could not be read.
func (r *release) explain(failure error, incomplete bool) error {
	options := r.renderOptions()
	options.EveryAPI = true
	switch _, err := r.render(options); {
	case err != nil:
		return failure
	case incomplete:
		r.unseen("the chart needs an API that may come from an add-on that could not be read; see to that one")
		return nil
	}
	return fmt.Errorf("%w, or commit the CustomResourceDefinition of the API that it asks for", failure)
}

// finish gives the objects their namespaces, and digests that do not depend on chance or the time.
func (r *release) finish(first []addon.Sourced, namespaced scopes) ([]addon.Sourced, error) {
	options := r.renderOptions()
	options.Now = anotherTime()
	second, err := r.render(options)
	if err != nil {
		return nil, err
	}
	if first, err = r.place(first, namespaced); err != nil {
		return nil, err
	}
	if second, err = r.place(second, namespaced); err != nil {
		return nil, err
	}
	again := map[state.ObjectID]string{}
	for _, object := range second {
		again[object.ObjectID] = object.Digest
	}
	inputs := r.inputsDigest() + r.chart.Checksum
	var stable []addon.Sourced
	for _, object := range first {
		digest, named := again[object.ObjectID]
		if !named {
			// Its name is random, so the cluster will never have this one.
			continue
		}
		if digest != object.Digest {
			object.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(inputs+object.String())))
		}
		stable = append(stable, object)
	}
	return stable, nil
}

// anotherTime differs from now in every part, so that a second rendering shows what depends on the time.
func anotherTime() time.Time {
	return time.Now().AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second)
}
