package scale

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/chart/charttest"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
)

// publisher has the chart web in a repository, and db in a registry.
type publisher struct {
	t                    *testing.T
	charts               *charttest.Repository
	repository, registry string
	down                 atomic.Bool
	requests             atomic.Int64
}

func newPublisher(t *testing.T) *publisher {
	p := &publisher{t: t, charts: &charttest.Repository{}}
	serve := func(handler http.Handler) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			p.requests.Add(1)
			if p.down.Load() {
				http.Error(w, "closed", http.StatusForbidden)
			} else {
				handler.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	p.repository, p.registry = serve(p.charts), serve(charttest.Registry())+"/charts"
	return p
}

func (p *publisher) publish(name, version, says string) {
	archive := charttest.Pack(p.t, name, version, charttest.Files{
		"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, " +
			"data: {says: " + says + "}}",
	})
	if name == "web" {
		p.charts.Add(p.t, archive)
	} else {
		charttest.Push(p.t, nil, p.registry, archive)
	}
}

func (p *publisher) oci() string { return strings.Replace(p.registry, "http:", "oci:", 1) }

func (p *publisher) kustomization(version string) string {
	return fmt.Sprintf(`namespace: shop
helmCharts:
  - {name: web, releaseName: web, repo: %q, version: %[3]s}
  - {name: db, releaseName: db, repo: %[2]q, version: %[3]s}
patches:
  - patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {patch: merged}}'
  - {target: {name: db}, patch: '- {op: add, path: /data/patch, value: added}'}
`, p.repository, p.oci(), version)
}

func (c *cluster) putAddons(name, addons string) (path string) {
	return c.put(name, string(c.fleet.ClusterFile(c.size))+"addons: "+addons)
}

func TestAKustomizationsPublishedCharts(t *testing.T) {
	const objects = "/api/v1/namespaces/shop/configmaps/"
	c, p := newCluster(t, 3), newPublisher(t)
	commit := func(version string) {
		c.put("shop/kustomization.yaml", p.kustomization(version))
		c.push()
	}
	wantApplied := func(says string) {
		t.Helper()
		for name, patch := range map[string]string{"web": "merged", "db": "added"} {
			got, want := c.fleet.Applied(objects+name), fmt.Sprintf(`{"patch":%q,"says":%q}`, patch, says)
			if !strings.Contains(got, want) {
				t.Fatalf("%s is %q, and lacks %s", name, got, want)
			}
		}
	}
	notChecked := func(file string) (reasons string) {
		before := p.requests.Load()
		for _, one := range expect.Must(reconcile.Validate(t.Context(), file, reconcile.Options{})).NotChecked {
			reasons += one.Addon + ": " + one.Reason + "\n"
		}
		expect.Same(t, before, p.requests.Load())
		return reasons
	}
	wantHeld := func(words string) {
		t.Helper()
		if held := fmt.Sprint(c.pass(state.Partial).Held); !strings.Contains(held, words) {
			t.Fatalf("%s lacks %q", held, words)
		}
	}
	emptyCache := func() { t.Setenv("XDG_CACHE_HOME", t.TempDir()) }
	web, db := p.repository+"/web:1.0.0", p.oci()+"/db:1.0.0"
	p.publish("web", "1.0.0", "first")
	p.publish("db", "1.0.0", "first")
	file := c.putAddons("cluster.yaml", "[shop]")
	commit("1.0.0")

	t.Log("validate downloads nothing")
	reasons := notChecked(file)
	for _, source := range []string{web, db} {
		if !strings.Contains(reasons, "shop: the chart "+source+" is not available") {
			t.Errorf("%s is not named in %q", source, reasons)
		}
	}

	t.Log("a pass needs them, and downloads, patches and applies them")
	p.down.Store(true)
	wantHeld(web + " is not available")
	p.down.Store(false)
	c.pass(state.Applied)
	wantApplied("first")
	c.pass(state.Unchanged)

	t.Log("the cache serves the kustomization, and add-ons that are those charts")
	p.down.Store(true)
	requests := p.requests.Load()
	expect.Same(t, "", notChecked(c.putAddons("releases.yaml", fmt.Sprintf("[shop, "+
		"{chart: {repository: %q, name: web, version: 1.0.0}}, {chart: {repository: %q, name: db, version: 1.0.0}}]",
		p.repository, p.oci()))))
	c.fleet.Delete(objects + "web")
	c.pass(state.Applied)
	wantApplied("first")
	expect.Same(t, requests, p.requests.Load())

	t.Log("without the cache, the accepted commit serves repairs")
	emptyCache()
	c.fleet.Delete(objects + "db")
	c.pass(state.Applied)
	wantApplied("first")

	t.Log("a chart that changes under its version is refused")
	p.down.Store(false)
	for name, source := range map[string]string{"web": web, "db": db} {
		p.publish(name, "1.0.0", "changed")
		emptyCache()
		wantHeld(source + " is refused, since it has changed under its version")
		wantApplied("first")
		p.publish(name, "1.0.0", "first")
	}

	t.Log("another version is taken, and the first is still remembered")
	for _, name := range []string{"web", "db"} {
		p.publish(name, "1.0.0", "changed")
		p.publish(name, "1.0.1", "second")
	}
	emptyCache()
	commit("1.0.1")
	c.pass(state.Applied)
	wantApplied("second")
	commit("1.0.0")
	wantHeld(web + " is refused")
	wantApplied("second")

	t.Log("the checksums go with the add-on")
	c.fleet.Delete(objects + "web")
	c.fleet.Delete(objects + "db")
	c.putAddons("cluster.yaml", "[]")
	commit("1.0.0")
	c.pass(state.Applied)
	c.putAddons("cluster.yaml", "[shop]")
	commit("1.0.0")
	c.pass(state.Applied)
	wantApplied("changed")
}

// The fleet keeps no Helm releases, so this takes the state from the plan's own steps.
func TestADependencyThatChangesUnderItsVersionIsRefused(t *testing.T) {
	c, p := newCluster(t, 3), newPublisher(t)
	c.put("site/Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: site, version: 1.0.0, "+
		"dependencies: [{name: web, version: 1.0.0, repository: %q}]}", p.repository))
	plan := func(says, value string) *diff.Plan {
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		p.publish("web", "1.0.0", says)
		file := c.putAddons("cluster.yaml", "[{path: site, values: [{a: "+value+"}]}]")
		r := expect.Must(reconcile.New(c.options))
		defer r.Close()
		return expect.Must(r.Plan(t.Context(), reconcile.PlanOptions{File: file, Offline: true}))
	}
	writer := expect.Must(expect.Must(c.options.OpenState(c.options.State)).Lock(statestore.LockOptions{}))
	expect.Must(writer.Load())
	for _, s := range plan("first", "1").Steps {
		done := func(current *state.State) state.Change { return s.Done(current, time.Now()) }
		expect.OK(t, writer.Update("done", done))
	}
	expect.OK(t, writer.Close())
	expect.Same(t, 0, len(plan("first", "2").Held))
	if held := fmt.Sprint(plan("changed", "2").Held); !strings.Contains(held, "/web:1.0.0 is refused") {
		t.Errorf("the plan holds %s", held)
	}
}
