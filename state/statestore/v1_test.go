package statestore

import (
	"bytes"
	"net/netip"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp/cmpopts"

	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// The values in this file are what testdata/v1 was written from. They follow the types; the files never change.

const v1Digest = "92cd819e8af70fe1767f6d6f2c3296e2"

var v1Time = time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	expect.Same(t, want, got, cmpopts.EquateEmpty())
}

func v1File(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(path.Join("../testdata/v1", name))
	expect.OK(t, err)
	return data
}

func v1Site(t *testing.T) *site {
	s := newSite(t)
	expect.OK(t, os.CopyFS(s.dir, os.DirFS("../testdata/v1/folder")))
	return s
}

// v1Checkpoint is state.json alone. It sets fields that no real state would have at once.
func v1Checkpoint(t *testing.T) *state.State {
	cluster, err := spec.ParseGiven("cluster.yaml", v1File(t, "cluster.yaml"))
	expect.OK(t, err)
	cluster = cluster.WithFirstDefaults()
	cp := cluster.Hosts[0]
	lb := cluster.Hosts[1]
	web := cluster.Hosts[2]
	failure := state.Failure{Cause: "it broke", Attempts: 2, RetryAt: v1Time}
	return &state.State{
		FormatVersion: state.FormatVersion, Sequence: 1,
		Cluster: state.Cluster{
			ID: "c0ffee", Phase: state.Running, Generation: 7, KeyGeneration: 3,
			Paused: &state.Pause{Since: v1Time, Reason: "power work"},
			Approval: &state.Approval{
				Plan: "plan-1", Target: v1Digest, Guards: map[string][]string{"etcd-replaced": {"cp-0"}},
			},
			InitialCluster: map[string]netip.Addr{"cp-1": cp.InternalAddress},
			Cleanups: []state.Cleanup{{
				ClusterID: "decaf",
				Host:      spec.Host{Name: "old-1", Address: "198.51.100.9", Roles: []spec.Role{spec.RoleWorker}},
				DataDirs:  cluster.DataDirs, Since: v1Time, Failures: state.Failures{state.WorkRemove: failure},
			}},
			Restore: &state.Restore{Snapshot: "before-upgrade", Token: "token-2", Bump: 6000000}, Restored: "token-1",
			PruneNodes: true,
			Rotation:   &state.Rotation{Generation: 2, Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)},
			Failures: state.Failures{
				state.WorkCreate:   failure,
				state.WorkFetch:    failure,
				state.WorkAddons:   failure,
				state.WorkSnapshot: failure,
				state.WorkRestore:  failure,
				state.WorkRotate:   failure,
			},
		},
		Accepted: &state.Revision{Commit: "bbbb", Digest: v1Digest, Spec: cluster},
		Completed: &state.Completion{
			Commit: "aaaa", Digest: "1111", Time: v1Time, Roles: map[string][]spec.Role{"cp-1": cp.Roles},
		},
		Hosts: map[string]state.Host{
			"cp-1": {
				Entry: cp, Roles: map[spec.Role]state.RoleStatus{
					spec.RoleEtcd: state.Active, spec.RoleControlPlane: state.Up, spec.RoleWorker: state.Leaving,
				},
				PodCIDR: netip.MustParsePrefix("10.32.0.0/24"), Image: "debian-12", Claimed: true, Node: true,
				Versions: state.Versions{
					Etcd: spec.Version{Major: 3, Minor: 5, Patch: 16}, ControlPlane: spec.Version{
						Major: 1, Minor: 34, Patch: 3,
					}, Node: spec.Version{Major: 1, Minor: 33, Patch: 1},
				},
				PendingHooks: []spec.Event{spec.PostUpgrade}, Reboot: true, RebootFrom: "6f1c",
				Failures: state.Failures{
					state.WorkJoin:    failure,
					state.WorkRepair:  failure,
					state.WorkRollout: failure,
					state.WorkHooks:   failure,
				},
			},
			"lb-1":  {Entry: lb, Roles: map[spec.Role]state.RoleStatus{spec.RoleLoadBalancer: state.Founding}},
			"web-1": {Entry: web, Roles: map[spec.Role]state.RoleStatus{spec.RoleWorker: state.Joining}},
			"web-2": {
				Entry: spec.Host{Name: "web-2"}, Roles: map[spec.Role]state.RoleStatus{spec.RoleWorker: state.Aborted},
			},
		},
		Objects: []state.Object{
			{
				ObjectID: state.ObjectID{Group: "apps", Kind: "DaemonSet", Namespace: "network", Name: "agent"},
				Addon:    "network",
				Digest:   "2222",
				Fields:   "3333",
				Keep:     true,
			},
		},
	}
}

// v1State is the checkpoint with the journal, which makes every kind of change.
func v1State(t *testing.T) *state.State {
	s := v1Checkpoint(t)
	s.Sequence = 5
	s.Cluster.Generation = 8
	s.Accepted.Commit = "cccc"
	s.Objects = []state.Object{}
	s.Completed = &state.Completion{
		Commit: "cccc",
		Digest: v1Digest,
		Time:   v1Time.Add(time.Hour),
		Roles:  map[string][]spec.Role{"web-1": {spec.RoleWorker}},
	}
	s.Hosts["web-1"] = s.Hosts["web-1"].With(spec.RoleWorker, state.Active)
	delete(s.Hosts, "web-2")
	return s
}

func v1History() []state.Pass {
	step := func(status state.StepStatus) state.StepResult {
		return state.StepResult{Action: "verify", Status: status}
	}
	full := state.Pass{
		Started: v1Time, Finished: v1Time.Add(time.Minute), Commit: "aaaa", Plan: "plan-1", Outcome: state.Partial,
		Error: "web-2 failed", Created: true,
		Refusals: []state.Refusal{{Guard: "etcd-replaced", Message: "No member stays.", Approvable: true}},
		Warnings: []string{"one etcd member"},
		Steps: []state.StepResult{{
			Action: "add", Host: "web-2", Role: spec.RoleWorker, Reason: "it is new", Status: state.StepFailed,
			Error: "it broke", Started: v1Time, Seconds: 1.5,
			Hooks: []state.HookResult{
				{Name: "register", Event: spec.PostJoin, Error: "it ended with status 1", Output: "one\ntwo"},
			},
		}, step(state.StepRunning), step(state.StepDone), step(state.StepSkipped)},
		Hosts: []state.HostResult{
			{
				Name:    "web-2",
				Address: "198.51.100.22",
				Roles:   []spec.Role{spec.RoleWorker},
				Version: "1.34.3",
				Result:  state.HostFailed,
				Cause:   "it broke",
			},
		},
		Held:     []state.HeldWork{{Host: "web-2", Work: "join", Reason: "it backs off", Kind: "failed"}},
		Requests: []string{"20260102T030405.000000006Z-abcdefgh"},
	}
	for _, result := range []state.Result{
		state.HostReady, state.HostJoined, state.HostChanged, state.HostStaged, state.HostRemoved,
		state.HostCleanupPending, state.HostHeld, state.HostWaiting, state.HostUnhealthy, state.HostUnreachable,
	} {
		full.Hosts = append(full.Hosts, state.HostResult{Result: result})
	}
	return []state.Pass{
		full,
		{Outcome: state.Applied},
		{Outcome: state.Refused},
		{Outcome: state.Invalid},
		{Outcome: state.Failed},
		{Outcome: state.Interrupted},
	}
}

func v1LastPass() *state.Pass {
	return &state.Pass{Started: v1Time, Finished: v1Time.Add(time.Second), Commit: "cccc", Outcome: state.Unchanged}
}

// v1Requests lacks the IDs and times, which the inbox chose.
func v1Requests() []state.Request {
	return []state.Request{
		{Kind: state.RequestApprove, Plan: "plan-1"},
		{Kind: state.RequestPause, Reason: "power work"},
		{Kind: state.RequestResume},
		{Kind: state.RequestRetry},
		{Kind: state.RequestForget, Hosts: []string{"old-1"}},
		{Kind: state.RequestReboot, ClusterID: "c0ffee", Hosts: []string{"cp-1", "web-1"}},
		{
			Kind:      state.RequestRotate,
			ClusterID: "c0ffee",
			Keys:      []state.KeyKind{state.KeyCA, state.KeyServiceAccount, state.KeyEncryption},
		},
		{Kind: state.RequestSnapshot, ClusterID: "c0ffee", Snapshot: "nightly"},
		{Kind: state.RequestRestore, ClusterID: "c0ffee", Snapshot: "before-upgrade"},
		{Kind: state.RequestDestroy, ClusterID: "c0ffee"},
	}
}

func v1Secrets(t *testing.T) map[string][]byte {
	secrets := map[string][]byte{}
	for _, name := range []string{"keys-c0ffee.json", "commit-" + v1Digest + ".json"} {
		secrets[name] = v1File(t, "folder/secrets/"+name)
	}
	return secrets
}

func TestFormat1State(t *testing.T) {
	s := v1Site(t)
	same(t, v1State(t), s.state())
	secrets, err := s.secrets()
	expect.OK(t, err)
	same(t, v1Secrets(t), secrets)

	expect.OK(t, os.Remove(s.path(journalFile)))
	same(t, v1Checkpoint(t), s.state())
}

func TestFormat1StateCanBeWrittenOn(t *testing.T) {
	s, want := v1Site(t), v1State(t)
	want.Sequence, want.Hosts["z"] = want.Sequence+1, worker("z")
	w := s.writer()
	addHosts(t, w, "z")
	expect.OK(t, w.Checkpoint())
	same(t, want, s.state())
}

func TestFormat1Passes(t *testing.T) {
	s := v1Site(t)
	history, err := passesOf(s.Store)
	expect.OK(t, err)
	same(t, v1History(), history)
	last, err := s.LastPass()
	expect.OK(t, err)
	same(t, v1LastPass(), last)
}

func TestFormat1Requests(t *testing.T) {
	requests, err := v1Site(t).Requests()
	expect.OK(t, err)
	for i, request := range requests {
		if !strings.HasPrefix(request.ID, request.Time.Format(state.RequestTime)+"-") {
			t.Errorf("the request %s has the time %s", request.ID, request.Time)
		}
		requests[i].ID, requests[i].Time = "", time.Time{}
	}
	same(t, v1Requests(), requests)
}

func TestFormat1Backup(t *testing.T) {
	identities, err := age.ParseIdentities(bytes.NewReader(v1File(t, "identity.txt")))
	expect.OK(t, err)
	backup, err := ReadBackup(bytes.NewReader(v1File(t, "backup.age")), identities...)
	expect.OK(t, err)
	same(t, v1State(t), backup.State)
	same(t, v1Secrets(t), backup.Secrets)
	same(t, v1History(), historyOf(backup))
}
