package support

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/facts"
	"keelson.dev/keelson/internal/health"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

const (
	// FewWorkers is how many workers' journals are taken, unless all are asked for.
	FewWorkers    = 20
	mostEvents    = 5000
	parallelHosts = 16
	// readTimeout is how long one host has for its journals, and the API for each list.
	readTimeout = 2 * time.Minute
)

// Cluster is a cluster that has just been observed.
type Cluster struct {
	Fleet *executor.Executor
	State *state.State
	Seen  facts.Observation
	// Lines is how much of each journal is taken.
	Lines      int
	AllWorkers bool
}

// AddTo adds the hosts' facts and journals, etcd, the Nodes and the events, as far as they can be had.
func (c Cluster) AddTo(ctx context.Context, b *Bundle) {
	cluster := c.State.Accepted.Spec
	observed := health.Of(c.State, cluster, c.Seen, time.Now().UTC())
	Add(b, "health.json", observed)
	var group errgroup.Group
	group.SetLimit(parallelHosts)
	group.Go(func() error {
		c.addEtcd(b, observed.Etcd)
		c.addKubernetes(ctx, b)
		return nil
	})
	hosts := health.Hosts(observed, nil, health.Wanted(cluster))
	health.Sort(hosts)
	workers := 0
	for _, host := range hosts {
		entry, _ := cluster.Host(host.Name)
		if record, recorded := c.State.Hosts[host.Name]; recorded {
			entry = record.Entry
		}
		c.addFacts(b, entry)
		if slices.Equal(host.Roles, []spec.Role{spec.RoleWorker}) {
			workers++
			if workers > FewWorkers && !c.AllWorkers {
				continue
			}
		}
		group.Go(func() error {
			b.Miss("the journals of "+entry.Name, c.addJournals(ctx, b, entry, host.Roles))
			return nil
		})
	}
	_ = group.Wait() // A failure is noted in the bundle.
	if workers > FewWorkers && !c.AllWorkers {
		b.Miss(fmt.Sprintf("the journals of %d workers", workers-FewWorkers),
			fmt.Errorf("only those of the %d that stand worst are taken, unless you give --all", FewWorkers))
	}
}

func (c Cluster) addEtcd(b *Bundle, etcd *state.EtcdStatus) {
	if etcd == nil {
		b.Miss("etcd", fmt.Errorf("the cluster is %s", c.State.Cluster.Phase))
		return
	}
	problems := map[string]string{}
	for _, member := range c.Seen.Etcd.Members {
		if member.Problem != "" {
			problems[member.Label()] = member.Problem
		}
	}
	Add(b, "etcd.json", struct {
		*state.EtcdStatus
		MemberProblems map[string]string `json:"memberProblems,omitempty"`
	}{etcd, problems})
	if len(etcd.Members) == 0 {
		b.Miss("etcd's members", errors.New(etcd.Problem))
	}
}

func (c Cluster) addKubernetes(ctx context.Context, b *Bundle) {
	if c.Seen.Nodes == nil {
		b.Miss("the Nodes and the events", errors.New("the Kubernetes API does not answer: "+c.Seen.APIProblem))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*readTimeout)
	defer cancel()
	api := c.Fleet.Kube
	if nodes, err := api.WholeNodes(ctx); !b.Miss("the Nodes", err) {
		Add(b, "nodes.json", nodes)
	}
	// An event may quote what a container has printed, so the Secrets are read in order to be masked.
	if b.Miss("the events", api.SecretValues(ctx, func(value string) { b.Secrets.AddLikely(value) })) {
		return
	}
	if events, err := api.Events(ctx); !b.Miss("the events", err) {
		Add(b, "events.json", events[max(0, len(events)-mostEvents):])
	}
}

// addFacts leaves out the text of containerd's files, which has the registries' logins, and checksums, by which a weak
// secret could be guessed.
func (c Cluster) addFacts(b *Bundle, entry spec.Host) {
	have := c.Seen.Hosts[facts.EndpointOf(entry)]
	if have.Access != facts.Reachable {
		b.Miss("the facts of "+entry.Name, errors.New(have.Problem))
		return
	}
	b.Secrets.Add(assignedIn(have.System.ContainerdConfig)...)
	have.System.ContainerdConfig, have.System.ContainerdMerged, have.Files = "", "", nil
	if have.Fitness != nil {
		have.Fitness = new(*have.Fitness)
		have.Fitness.ContainerdImports = nil
	}
	Add(b, path.Join("hosts", entry.Name, "facts.json"), have)
}

// addJournals also asks a host whose probe has failed, as one that hangs on a dead mount does.
func (c Cluster) addJournals(ctx context.Context, b *Bundle, entry spec.Host, roles []spec.Role) error {
	if have := c.Seen.Hosts[facts.EndpointOf(entry)]; have.Access == facts.Denied {
		return errors.New(have.Problem)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	cluster := c.State.Accepted.Spec
	// Whoever asks may lack the variables that the loop has.
	for _, file := range component.FilesFromEnvironment(cluster, entry) {
		content, err := c.Fleet.ReadFile(ctx, entry, file)
		if err != nil {
			return err
		}
		b.Secrets.AddFile(string(content))
	}
	for _, name := range component.Names(cluster, roles) {
		if name.LoggedAs() == "" {
			continue
		}
		var journal strings.Builder
		query := executor.LogQuery{Units: []string{name.LoggedAs()}, Lines: c.Lines}
		if err := c.Fleet.Logs(ctx, entry, query, &journal); err != nil {
			return err
		}
		b.AddText(path.Join("hosts", entry.Name, string(name)+".log"), journal.String())
	}
	return nil
}
