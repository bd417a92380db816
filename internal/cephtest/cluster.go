//go:build lab

package cephtest

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"text/template"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/uuid"
)

var (
	//go:embed files/ceph.conf
	configText string
	config     = template.Must(template.New("ceph.conf").Parse(configText))

	//go:embed files/mgr_module.py
	moduleBase []byte
)

// T is the part of a test that a cluster needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
	TempDir() string
	Cleanup(func())
}

// Options lay out a cluster.
type Options struct {
	// Monitors are names. The default is one, "a".
	Monitors []string
	// OSDs are IDs, by CRUSH host.
	OSDs map[string][]int
}

// Cluster is a running Ceph. Its methods may be called concurrently, for different daemons.
type Cluster struct {
	FSID string

	tree      tree
	dir       string
	life      context.Context
	processes sync.WaitGroup
	pools     atomic.Int32

	mu       sync.Mutex
	daemons  map[string]*daemon
	monitors map[string]string // addresses
	hosts    map[int]string    // of the OSDs that have data

	asking  sync.Mutex
	session *session
}

// Start returns a cluster whose monitors and OSDs are all up. It has no pool, and ends with t.
func Start(t T, options Options) *Cluster {
	t.Helper()
	tree, err := findTree()
	if err != nil {
		t.Fatalf("%v", err)
	}
	life, end := context.WithCancel(context.Background())
	c := &Cluster{
		FSID: string(uuid.NewUUID()), tree: tree, dir: t.TempDir(), life: life,
		daemons: map[string]*daemon{}, monitors: map[string]string{}, hosts: map[int]string{},
	}
	t.Cleanup(func() {
		end()
		c.processes.Wait()
		c.asking.Lock()
		defer c.asking.Unlock()
		if c.session != nil {
			c.session.close()
		}
	})
	if len(options.Monitors) == 0 {
		options.Monitors = []string{"a"}
	}
	if err := c.found(t.Context(), options); err != nil {
		t.Fatalf("start Ceph: %v\n%s", err, c.lastWords())
	}
	return c
}

func (c *Cluster) found(ctx context.Context, options Options) error {
	if err := c.foundMonitors(ctx, options.Monitors); err != nil {
		return err
	}
	for _, name := range options.Monitors {
		if err := c.WaitQuorum(ctx, name); err != nil {
			return err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.startManager(ctx) })
	for host, ids := range options.OSDs {
		for _, id := range ids {
			group.Go(func() error {
				if _, err := c.createOSD(ctx, host, strconv.Itoa(id)); err != nil {
					return err
				}
				return c.StartOSD(ctx, id)
			})
		}
	}
	return group.Wait()
}

// startManager gives the manager empty modules in place of those that it insists on.
func (c *Cluster) startManager(ctx context.Context) error {
	const module = "import mgr_module\n\n\nclass Module(mgr_module.MgrModule):\n    pass\n"
	files := map[string][]byte{"modules/mgr_module.py": moduleBase, "mgr.x/keyring": nil}
	for name := range strings.FieldsSeq(
		"balancer crash devicehealth orchestrator pg_autoscaler progress rbd_support status telemetry volumes") {
		files["modules/"+name+"/module.py"] = []byte(module)
		files["modules/"+name+"/__init__.py"] = []byte("from .module import Module\n")
	}
	for name, text := range files {
		err := errors.Join(os.MkdirAll(filepath.Dir(c.path(name)), 0o700), os.WriteFile(c.path(name), text, 0o600))
		if err != nil {
			return err
		}
	}
	if err := c.start("mgr.x"); err != nil {
		return err
	}
	return Await(ctx, func(ctx context.Context) error {
		status, err := c.Status(ctx)
		if err == nil && !status.Manager.Available {
			err = errors.New("the manager is not available")
		}
		return err
	})
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// writeConfig needs c.mu held.
func (c *Cluster) writeConfig() error {
	var text bytes.Buffer
	err := config.Execute(&text, map[string]string{
		"FSID": c.FSID, "Dir": c.dir, "Libraries": c.tree.libraries(),
		"Monitors": strings.Join(slices.Sorted(maps.Values(c.monitors)), ","),
	})
	if err != nil {
		return err
	}
	return renameio.WriteFile(c.path("ceph.conf"), text.Bytes(), 0o600)
}

// CreatePool makes a pool of 8 placement groups with each copy on another host, and waits for health.
func (c *Cluster) CreatePool(ctx context.Context, name string, size, minSize int) error {
	for _, args := range [][]string{
		{"osd", "pool", "create", name, "8", "8", "--size", strconv.Itoa(size)},
		{"osd", "pool", "set", name, "min_size", strconv.Itoa(minSize)},
		{"osd", "pool", "application", "enable", name, "test"},
	} {
		if _, err := c.Output(ctx, args...); err != nil {
			return err
		}
	}
	c.pools.Add(1)
	return c.WaitHealthy(ctx)
}
