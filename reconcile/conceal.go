package reconcile

import "keelson.dev/keelson/state"

func withoutHookOutput(pass state.Pass) state.Pass { return pass.WithoutHookOutput() }
