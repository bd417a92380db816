package scale

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"keelson.dev/keelson/diff"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/reconcile/clusters"
	"keelson.dev/keelson/reconcile/daemon"
	"keelson.dev/keelson/state"
	"keelson.dev/keelson/state/statestore"
	"keelson.dev/keelson/test/internal/fleet"
)

const pattern = "clusters/*/cluster.yaml"

// several is a repository with a fleet for each of its clusters.
type several struct {
	*cluster
	fleets map[string]*fleet.Fleet

	mu sync.Mutex
	// ended has each cluster's last pass that was news, and logged the loop's log.
	ended  map[string]state.Pass
	logged strings.Builder
	// stalls keeps a cluster's plan from running until the channel is closed.
	stalls map[string]chan struct{}
}

func newSeveral(t testing.TB, size int, names ...string) *several {
	s := &several{
		cluster: newRepository(t),
		fleets:  map[string]*fleet.Fleet{}, ended: map[string]state.Pass{}, stalls: map[string]chan struct{}{},
	}
	s.options.Path = pattern
	var known []byte
	for _, name := range names {
		s.startFleet(size)
		s.fleets[name], known = s.fleet, append(known, expect.Must(os.ReadFile(s.fleet.KnownHosts))...)
	}
	expect.OK(t, os.WriteFile(s.fleet.KnownHosts, known, 0o600))
	return s
}

func (s *several) file(name string) string {
	return filepath.Join(s.options.Repo, "clusters", name, "cluster.yaml")
}

// write lists more hosts than at first, and ends the file with further lines.
func (s *several) write(name string, more int, lines string) {
	s.put(filepath.Join("clusters", name, "cluster.yaml"), string(s.fleets[name].ClusterFile(s.size+more))+lines)
}

func (s *several) store(name string) *statestore.Store {
	return expect.Must(s.options.OpenState(statestore.Below(s.options.State, name)))
}

func (s *several) hosts(name string) int {
	current, err := s.store(name).Read()
	if err != nil || current.Completed == nil {
		return 0
	}
	return len(current.Completed.Roles)
}

// output is one cluster's.
type output struct {
	*several
	name string
}

func (o output) Plan(*diff.Plan) {
	o.mu.Lock()
	stall := o.stalls[o.name]
	o.mu.Unlock()
	if stall != nil {
		<-stall
	}
}

func (output) Step(state.StepResult, string) {}

func (o output) Pass(pass state.Pass) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended[o.name] = pass
}

func (s *several) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.Write(line)
}

func (s *several) group(listen string) *daemon.Group {
	options := daemon.Options{Listen: listen, Interval: time.Hour, Log: slog.New(slog.NewTextHandler(s, nil))}
	return expect.Must(daemon.NewGroup(expect.Must(clusters.Open(s.options)), options,
		func(cluster clusters.Cluster) daemon.Output { return output{s, cluster.Name} }))
}

// once commits, and runs a pass of each cluster.
func (s *several) once(want string) {
	s.t.Helper()
	s.push()
	var got []string
	for _, result := range expect.Must(s.group("").Once(s.t.Context())) {
		got = append(got, result.Name+" "+string(result.Outcome))
	}
	if strings.Join(got, ", ") != want {
		s.t.Fatalf("got %q, want %q: %+v", got, want, s.ended)
	}
}

func (s *several) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.t.Fatalf("never: %s\n%+v\n%s", what, s.ended, &s.logged)
		}
	}
}

func (s *several) says(name, want string) {
	s.t.Helper()
	s.eventually(name+" says "+want, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(fmt.Sprint(s.ended[name].Error, s.ended[name].Refusals), want)
	})
}

// address waits for the loop to listen.
func (s *several) address() (address string) {
	s.eventually("the loop listens", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, rest, _ := strings.Cut(s.logged.String(), "listening address=")
		address, _, _ = strings.Cut(rest, "\n")
		return address != ""
	})
	return address
}

func (s *several) get(path string) string {
	request := expect.Must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.address()+path, nil))
	response, err := http.DefaultClient.Do(request)
	expect.OK(s.t, err)
	defer response.Body.Close()
	return string(expect.Must(io.ReadAll(response.Body)))
}

// deadHost is an entry at which nothing listens.
const deadHost = "  - {name: dead, address: 127.0.0.1, ssh: {port: 1}, internalAddress: 198.18.9.9, roles: [worker]}\n"

func TestSeveralClustersInOneRun(t *testing.T) {
	s := newSeveral(t, 4, "prod", "staging")
	s.git(s.options.State, "init", "--bare")
	s.options.State = "git+" + s.options.State + "#state"
	s.options.AgeIdentities = []age.Identity{expect.Must(age.GenerateX25519Identity())}
	s.write("staging", 0, "")
	s.write("prod", 0, "after: staging\n")
	s.once("prod applied, staging applied")
	if prod, staging := s.ended["prod"], s.ended["staging"]; prod.Steps[0].Started.Before(staging.Finished) {
		t.Errorf("prod began at %s, and staging ended at %s", prod.Steps[0].Started, staging.Finished)
	}

	s.write("staging", 0, deadHost)
	s.write("prod", 1, "after: staging\n")
	s.once("prod refused, staging partial")
	s.says("prod", `comes after staging, which is not well`)
	expect.Same(t, 4, s.hosts("prod"))

	s.write("staging", 0, "")
	s.once("prod applied, staging applied")

	// A commit that changes only prod is complete in staging at once.
	s.write("prod", 2, "after: staging\n")
	s.once("prod applied, staging unchanged")

	s.write("prod", 2, "after: stagin\n")
	s.once("prod invalid, staging unchanged")
	s.says("prod", "which are prod, staging")

	expect.OK(t, os.Remove(s.file("prod")))
	s.once("prod invalid, staging unchanged")
	s.says("prod", "That destroys nothing")
	expect.Same(t, 6, s.hosts("prod"))
}

func TestSeveralClustersInOneLoop(t *testing.T) {
	s := newSeveral(t, 4, "edge", "prod", "staging")
	s.write("staging", 0, "")
	s.write("prod", 0, "after: staging\napproval: always\n")
	s.push()
	stall := make(chan struct{})
	s.stalls["staging"] = stall
	release := sync.OnceFunc(func() { close(stall) })
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { expect.Same(t, nil, s.group("127.0.0.1:0").Loop(ctx)) })
	defer running.Wait()
	defer stop()
	defer release()

	// While staging hangs, prod waits, and a new cluster that another process has locked is only tried again.
	s.says("prod", "comes after staging")
	s.mu.Lock()
	approval := state.Request{Kind: state.RequestApprove, Plan: s.ended["prod"].Plan}
	s.mu.Unlock()
	expect.Must(s.store("prod").Submit(approval))
	other := expect.Must(s.store("edge").Lock(statestore.LockOptions{}))
	s.write("edge", 0, "")
	s.push()
	s.says("edge", "the state is locked")
	expect.OK(t, other.Close())
	s.push()
	s.eventually("edge is created", func() bool { return s.hosts("edge") == 4 })
	expect.Same(t, 0, s.hosts("prod"))

	// No interval ends, so only staging's pass can wake prod. The approval has outlasted the wait.
	release()
	s.eventually("prod is created", func() bool { return s.hosts("prod") == 4 })
	for path, want := range map[string]string{
		"/":                            "3 of 3 up to date",
		"/readyz":                      "ok",
		"/metrics":                     `keelson_last_pass_outcome{cluster="prod",outcome="refused"} 0`,
		"/api/v1/status":               `{"cluster":"staging","status":{"name":"fleet"`,
		"/clusters/edge":               "h00003",
		"/clusters/edge/api/v1/status": `"phase":"running"`,
		"/clusters/edgy/":              "not found",
	} {
		s.eventually(path+" has "+want, func() bool { return strings.Contains(s.get(path), want) })
	}

	// While a plan waits for approval, a commit that changes no cluster makes no entry.
	s.write("prod", 1, "after: staging\napproval: always\n")
	s.push()
	s.says("prod", "every change waits for a person")
	before := slices.Collect(s.store("prod").History().All())
	s.push()
	s.eventually("prod has seen the commit", func() bool {
		return expect.Must(s.store("prod").LastPass()).Commit != before[len(before)-1].Commit
	})
	expect.Same(t, len(before), len(slices.Collect(s.store("prod").History().All())))

	expect.OK(t, os.Remove(s.file("edge")))
	s.push()
	s.says("edge", "That destroys nothing")
	expect.Same(t, 4, s.hosts("edge"))
}
