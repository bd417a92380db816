package executor

import (
	"strings"
	"testing"
	"time"

	"keelson.dev/keelson/executor/internal/observe"
	"keelson.dev/keelson/internal/component"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/internal/step"
	"keelson.dev/keelson/spec"
	"keelson.dev/keelson/state"
)

// runHooked runs a step whose hooks are local.
func runHooked(t *testing.T, hooks ...spec.Hook) state.StepResult {
	for i := range hooks {
		hooks[i].When = spec.PostJoin
		hooks[i].Where = spec.Local
		hooks[i].Timeout.Duration = time.Minute
	}
	s := passing("web-1")
	s.Post = []spec.Event{spec.PostJoin}
	s.Roles = []spec.Role{spec.RoleEtcd, spec.RoleWorker}
	s.Machine.Entry.Address = "198.51.100.21"
	s.Layout = &component.Layout{
		Spec:    &spec.Cluster{Name: "prod", Hooks: hooks},
		Files:   map[string][]byte{"hook.sh": []byte("echo from a file")},
		Secrets: map[string]string{"KEELSON_SECRET_A": "hush", "KEELSON_SECRET_B": "unasked"},
	}
	return expect.Must((&Executor{new(observe.Fleet)}).Run(t.Context(), Job{
		Steps: []*step.Step{s}, Commit: "abcd", Journal: &memoryJournal{},
	}))[0]
}

func TestAHookGetsItsFactsAndOnlyTheSecretsThatItAsksFor(t *testing.T) {
	t.Setenv("KEELSON_SECRET_B", "unasked")
	result := runHooked(t, spec.Hook{
		Name: "show", Run: `env | grep ^KEELSON_ | LC_ALL=C sort; echo "$SITE $TOKEN ${#TOKEN}"`,
		Env: map[string]spec.Value{"SITE": {Text: "$HOME; b"}, "TOKEN": {FromEnv: "KEELSON_SECRET_A"}},
	})
	expect.Same(t, []string{
		"KEELSON_ADDRESS=198.51.100.21", "KEELSON_CLUSTER=prod", "KEELSON_COMMIT=abcd", "KEELSON_EVENT=post-join",
		"KEELSON_HOST=web-1", "KEELSON_ROLES=etcd,worker", "$HOME; b *** 4",
	}, strings.Split(result.Hooks[0].Output, "\n"))
}

func TestOnlyAHookThatMustNotFailEndsItsStep(t *testing.T) {
	result := runHooked(t,
		spec.Hook{Name: "warns", Run: "false; echo unreached", OnFailure: spec.Warn},
		spec.Hook{Name: "passes", Script: "hook.sh", OnFailure: spec.Fail},
		spec.Hook{Name: "fails", Run: "echo hush is wrong; exit 3", OnFailure: spec.Fail},
		spec.Hook{Name: "unreached", Run: "true"},
	)
	expect.Same(t, state.StepFailed, result.Status)
	expect.Same(t, "the post-join hook \"fails\" failed: it ended with status 3; `keelson state history --steps` "+
		"shows its output", result.Error)
	expect.Same(t, []state.HookResult{
		{Name: "warns", Event: spec.PostJoin, Error: "it ended with status 1"},
		{Name: "passes", Event: spec.PostJoin, Output: "from a file"},
		{Name: "fails", Event: spec.PostJoin, Error: "it ended with status 3", Output: "*** is wrong"},
	}, result.Hooks)
}
