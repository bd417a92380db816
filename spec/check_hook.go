package spec

import (
	"maps"
	"slices"
	"strings"
)

const maxHookName = 128

func (r *report) checkHooks(hooks []Hook) {
	taken := firstUses{}
	for i, hook := range hooks {
		at := keyPath("hooks").index(i)
		switch {
		case hook.Name == "" || !r.checkLine(at.key("name"), hook.Name):
		case len(hook.Name) > maxHookName:
			r.add(at.key("name"), pastLimit(len(hook.Name), "bytes in a hook's name", maxHookName), "shorten it")
		default:
			taken.claim(r, at.key("name"), hook.Name, "the name "+quote(hook.Name), "give each hook its own name")
		}
		r.checkEither(at, "run", "script")
		r.checkNoNUL(at.key("run"), hook.Run)
		r.checkRepositoryFile(at.key("script"), hook.Script)
		for _, name := range slices.Sorted(maps.Keys(hook.Env)) {
			r.checkHookVariable(at.key("env").key(name), name, hook.Env[name])
		}
	}
}

func (r *report) checkHookVariable(at keyPath, name string, value Value) {
	provided := []string{
		"KEELSON_CLUSTER", "KEELSON_HOST", "KEELSON_ADDRESS", "KEELSON_ROLES", "KEELSON_EVENT", "KEELSON_COMMIT",
	}
	switch {
	case !variableName.MatchString(name):
		r.add(at, "this is not a variable name", "use letters, digits and _, with no digit first")
	case slices.Contains(provided, name):
		r.add(at, "Keelson sets this variable for every hook", "choose another name")
	}
	if value.FromEnv != "" {
		r.checkSecretName(at.key("fromEnv"), value.FromEnv)
	}
	r.checkNoNUL(at, value.Text)
}

func (r *report) checkNoNUL(at keyPath, text string) {
	if strings.ContainsRune(text, 0) {
		r.add(at, "this holds a NUL character, which a shell cannot take", "remove it")
	}
}
