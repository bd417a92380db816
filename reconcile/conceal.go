package reconcile

import (
	"slices"

	"keelson.dev/keelson/executor"
	"keelson.dev/keelson/state"
)

// withoutHookOutput copies a pass for those who may not read the state, since a hook may print a secret that it was given.
func withoutHookOutput(pass state.Pass) state.Pass {
	cut(&pass.Error)
	pass.Steps = edited(pass.Steps, func(result *state.StepResult) { *result = stepWithoutHookOutput(*result) })
	pass.Hosts = edited(pass.Hosts, func(host *state.HostResult) { cut(&host.Cause) })
	pass.Held = edited(pass.Held, func(held *state.HeldWork) { cut(&held.Reason) })
	pass.Refusals = edited(pass.Refusals, func(refusal *state.Refusal) { cut(&refusal.Message) })
	pass.Warnings = edited(pass.Warnings, cut)
	return pass
}

func stepWithoutHookOutput(result state.StepResult) state.StepResult {
	cut(&result.Error)
	cut(&result.Reason)
	result.Hooks = edited(result.Hooks, func(hook *state.HookResult) { hook.Output = "" })
	return result
}

func cut(text *string) { *text = executor.WithoutHookOutput(*text) }

// edited leaves the list that it is given as it is.
func edited[T any](list []T, edit func(*T)) []T {
	list = slices.Clone(list)
	for i := range list {
		edit(&list[i])
	}
	return list
}
