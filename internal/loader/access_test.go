package loader

import (
	"encoding/json"
	"testing"

	"keelson.dev/keelson/internal/bundle"
	"keelson.dev/keelson/internal/expect"
	"keelson.dev/keelson/spec"
)

func TestAccessFilesObeyTheRulesOfTheirFlags(t *testing.T) {
	const authorization, authentication = "authorization-config: /etc/a", "authentication-config: /etc/a"
	for _, c := range []struct{ flags, content, fault string }{
		{authorization, "authorizers: [{type: Node, name: n}, {type: Webhook, name: w}, {type: RBAC, name: r}]", ""},
		{authorization, "authorizers: [{type: Node}, {type: RBAC}, {type: AlwaysAllow}]", "AlwaysAllow"},
		{authorization, "authorizers: [{type: RBAC}]", "lacks the authorizer Node"},
		{authorization, "authorizers: [", "check its YAML"},
		{"authorization-config: /etc/from-a-hook", "authorizers: [", ""},
		{authentication, "anonymous: {enabled: false}", ""},
		{authentication + ", anonymous-auth: false", "jwt: []", ""},
		{authentication + ", anonymous-auth: false", "anonymous: {enabled: false}", "--anonymous-auth"},
	} {
		commit := rewritten("kubelet: {", "kube-apiserver: {extraArgs: {"+c.flags+"}, ")
		commit["prod/files/a"] = c.content
		if _, err := loadProd(tree(commit)); c.fault == "" {
			expect.OK(t, err)
		} else {
			wantInvalid(t, err, "LABEL: files/a", c.fault)
		}
	}
}

func TestAStoredCommitOpensWithSettingsThatAreNowRefused(t *testing.T) {
	stored := expect.Must(loadProd(tree(nil)))
	stored.Given.Components = spec.Components{
		spec.ComponentKubelet:   {Config: map[string]json.RawMessage{"maxpods": []byte("500")}},
		spec.ComponentAPIServer: {ExtraArgs: map[string]spec.ArgValues{"authorization-mode": {"AlwaysAllow"}}},
	}
	decoded := expect.Must(bundle.Decode(expect.Must(stored.Encode())))
	expect.Same(t, stored.Given.Components, decoded.Spec.Components)
}
